-- Sensor readings that expire after a week.
-- Run with: bennu sql examples/sensor_series.sql

-- Each sensor's readings lie together, newest first. ROW_TIMESTAMP makes `at` the time that the TTL counts from.
CREATE TABLE readings (
    sensor  TEXT,
    at      TIMESTAMPTZ,
    celsius DOUBLE PRECISION,
    PRIMARY KEY (sensor, at DESC ROW_TIMESTAMP)
) TTL = '7 days';

-- Ten days of hourly readings from three sensors. Those older than a week are gone at once.
UPSERT INTO readings
SELECT sensor, now() - hours * INTERVAL '1 hour' - INTERVAL '30 minutes', base + hours % 24 / 4.0
FROM (VALUES ('attic', 25), ('cellar', 10), ('porch', 15)) AS sensors (sensor, base), generate_series(0, 239) AS hours;

SELECT sensor, count(*) AS kept FROM readings GROUP BY sensor ORDER BY sensor;

-- One sensor's latest readings are the first rows of its range: nothing is sorted.
SELECT celsius FROM readings WHERE sensor = 'cellar' ORDER BY at DESC LIMIT 3;

-- The last six hours of every sensor: a skip scan, and a time range that leaves older blocks unread.
SELECT sensor, avg(celsius) FROM readings WHERE at > now() - INTERVAL '6 hours' GROUP BY sensor ORDER BY sensor;
