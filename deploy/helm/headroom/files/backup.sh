#!/bin/sh
# Backs the bundled database up into this pod's volume, and restores it from there.
set -eu
cd "${BACKUPS:-/backups}"

backups() { find . -maxdepth 1 -name 'headroom-*.dump' "$@" | sort -r; }
is_newer_than_hours() { [ -n "$(backups -mmin "-$(($1 * 60))")" ]; }

case "${1:-}" in
now)
    # It fails until the database has its tables.
    psql --quiet --output=/dev/null --command='SELECT FROM django_migrations'
    name=headroom-$(date -u +%Y%m%dT%H%M%SZ).dump
    pg_dump --format=custom --file="$name.part"
    sync "$name.part"
    mv "$name.part" "$name"
    backups | tail -n "+$((KEEP + 1))" | xargs -r rm
    echo "$name"
    ;;
restore)
    # It is unpacked first and applied in one transaction, so a bad file changes nothing.
    trap 'rm -f restore.sql' EXIT
    pg_restore --no-owner --no-privileges --file=restore.sql "${2:?name a backup}"
    psql --quiet --output=/dev/null --single-transaction --set=ON_ERROR_STOP=1 \
        --command='SET client_min_messages = warning; SET statement_timeout = 0' \
        --command='DROP SCHEMA public CASCADE; CREATE SCHEMA public' --file=restore.sql
    echo "Restored $2"
    ;;
list)
    backups | cut -c3-
    ;;
check)
    is_newer_than_hours $((EVERY_HOURS + 1))
    ;;
loop)
    trap 'exit 0' TERM
    while true; do
        is_newer_than_hours "$EVERY_HOURS" || { rm -f ./*.part && sh "$0" now; } || true
        sleep 10 &
        wait
    done
    ;;
*)
    echo "Name one of: now, list, restore FILE" >&2
    exit 2
    ;;
esac
