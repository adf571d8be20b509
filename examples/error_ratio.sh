#!/bin/sh
# An alert on the share of failed requests over two windows. The hour shows that the trouble
# matters, and the five minutes show that it is still going on.
#
# The log is generated: one request a second for three hours. All fail in the first 20 seconds and
# for 20 seconds at 11:15, and every other one fails from 12:30 to 12:40.
set -e

requests() {
    awk 'BEGIN {
        for (s = 0; s < 10800; s++) {
            fails = s < 20 || s >= 4500 && s < 4520 || s >= 9000 && s < 9600 && s % 2
            printf "{\"ts\":\"2025-03-13T%02d:%02d:%02dZ\",\"status\":%d}\n", \
                10 + s / 3600, s / 60 % 60, s % 60, fails ? 503 : 200
        }
    }'
}

# On a live log, put `tail -f access.jsonl` in place of `requests`, and add --tick.
requests | twostack -t ts --every 1m --warm-up --no-drain --to csv \
    -e 'recent = round(mean(status >= 500, 5m), 3)' \
    -e 'hourly = round(mean(status >= 500, 1h), 3)' \
    --where 'recent > 0.05 and hourly > 0.02'
