-- The simulated rows of the pages benchmark.
CREATE TEMP TABLE names AS SELECT format('team-%s/model-%s', n % 50, n) AS monitor, n FROM generate_series(0, :last) n;
CREATE TEMP TABLE kinds AS SELECT * FROM unnest(CAST(:segments AS text[])) segment, unnest('{input,output}'::text[]) kind;
CREATE TEMP TABLE hours AS SELECT s, CAST(:end AS timestamptz) - (:windows - s) * interval '1h' AS t FROM generate_series(0, :windows - 1) s;
INSERT INTO monitors (name, policy_version, condition, last_status, last_until)
  SELECT monitor, 1, ('{drifting,unmeasured}'::text[])[n % 3 + 1], 'NO_FINDING', :end FROM names;
INSERT INTO windows (monitor, sequence, window_start, window_end, revision, digest, completeness, received, stored, duplicate, too_late, lost, rejected)
  SELECT monitor, s, t, t + interval '1h', 0, '', 'PROVEN', 1000, 1000, 0, 0, 0, '{}' FROM hours, names ORDER BY s;
INSERT INTO verdicts (monitor, sequence, window_start, window_end, revision, digest, control_status, finding_status, results)
  SELECT monitor, s, t, t + interval '1h', 0, '', 'PASS', 'NO_FINDING',
    (SELECT jsonb_agg(jsonb_build_array(segment, kind, random(), '[]'::jsonb)) FROM kinds)
  FROM hours, names ORDER BY s;
INSERT INTO spans (monitor, since, until, revision, finding_status)
  SELECT monitor, t, t + interval '4h', 0, ('{NO_FINDING,FINDING,UNKNOWN}'::text[])[(n + s) % 3 + 1] FROM hours, names WHERE s % 4 = 0;
INSERT INTO cases (monitor, segment, check_name, condition, severity, priority, status, assignee, resolution, summary, since, until, opened_at, updated_at, windows, features, labels, effect, sequence, team, words)
  SELECT monitor, segment, kind, 'drifting', ('{low,medium,high,critical}'::text[])[grade + 1], 2 * grade + 3,
    ('{new,new,new,claimed,resolved}'::text[])[turn + 1], CASE turn WHEN 3 THEN 'person-' || n % 20 END, CASE turn WHEN 4 THEN 'fixed' END,
    format('x%s drifted. 67%% are 68.8 or more, up from 18%%.', n % 25), t, :end, t, :end, 6, '["x0"]', '{}', random(), s, 'team-' || n % 50,
    format('%s %s x%s drifted. 22.1%% of values are above 168.95, against 2.0%% in the reference. x0', monitor, segment, n % 25)
  FROM (SELECT *, floor(random() * 4)::int AS grade, floor(random() * 5)::int AS turn FROM names, kinds) c, hours WHERE s = :windows - 1;
INSERT INTO history (case_id, at, uid, action, alert) SELECT id, since, gen_random_uuid(), 'opened', true FROM cases
