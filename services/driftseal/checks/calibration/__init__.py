"""What a reference's own windows show. Real rows come in runs, so windows differ beyond chance.

Every check calibrates in the same steps. It measures each ordinary window against the rest
(`history`), asks whether they vary more than chance allows (`variation`), and only then sets a
limit. A cheap test is measured on many windows, enough to fit a tail (`fitting`, `limits`). A
costly test is measured on a few, which bound its effect (`variation.ordinary_effect`).
"""
