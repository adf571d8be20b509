#!/bin/sh
# A noise detector in one command: the maximum and the energy-average level over the last 30
# seconds, with one row when an episode starts and one when it ends.
#
# The readings are generated, not measured: a quiet street, one slammed door and one lorry.
set -e

readings() {
    awk 'BEGIN {
        print "time,db"
        for (s = 0; s < 240; s++) {
            db = s == 40 ? 85 : s >= 120 && s < 150 ? 78 : 50 + s % 5
            printf "2025-03-22T15:%02d:%02d,%d\n", s / 60, s % 60, db
        }
    }'
}

# Decibels are logarithms, so their average is taken over the energies that they stand for.
readings | twostack -t time \
    -e 'peak = max(db, 30s)' \
    -e 'leq = round(10 * log10(mean(10 ** (db / 10), 30s)), 2)' \
    -e 'loud = leq > 72' \
    --where 'loud != coalesce(lag(loud), false)'
