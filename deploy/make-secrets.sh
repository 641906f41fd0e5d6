#!/bin/sh
# Writes the compose file's passwords, once. Each folder is a volume that only its users mount.
set -eu
database=$1 grafana=$2

for file in "$database/password" "$grafana/password"; do
  [ -s "$file" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > "$file"
done
echo "postgresql://driftseal:$(cat "$database/password")@postgres/driftseal" > "$database/url"
chmod 644 "$database"/* "$grafana"/*
