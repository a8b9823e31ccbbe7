-- Times are seconds since 1970, or the files' own seconds where they have no date.
-- docs/monitor.md describes the arrays in the BLOB columns.

CREATE TABLE periods (
    id INTEGER PRIMARY KEY,
    opened TEXT NOT NULL,
    version TEXT NOT NULL,      -- of Strainwise
    site TEXT NOT NULL,         -- JSON: the site's settings when the period opened
    models TEXT NOT NULL        -- JSON: label, model hashes, classes, channels, the sensors' intervals
);

-- One row for each distinct content and start time, kept when its file is deleted.
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL,         -- where it was last seen, relative to the site file
    sha256 TEXT NOT NULL,
    start REAL NOT NULL,
    scan TEXT NOT NULL,         -- JSON: spans of time, rates, units
    period INTEGER REFERENCES periods,  -- NULL until it is booked
    basis TEXT,                 -- hash of the neighbours that it was booked with
    repeated REAL NOT NULL DEFAULT 0,   -- seconds that other recordings hold, and that are booked there
    conflict TEXT,              -- set if their values differ
    UNIQUE (sha256, start)
);

-- The folder as last seen.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,        -- size and times of change
    reading TEXT NOT NULL,      -- hash of the settings that it was scanned with
    recording INTEGER REFERENCES recordings,
    fault TEXT                  -- why it is set aside
);
CREATE INDEX files_by_recording ON files (recording);

-- The time booked from a recording. No part crosses a full hour or a re-zero.
CREATE TABLE parts (
    id INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    start REAL NOT NULL,
    end REAL NOT NULL,
    classified REAL NOT NULL    -- seconds in which the classifier had all its inputs
);
CREATE INDEX parts_by_recording ON parts (recording);

-- A passage that meets two parts has a row in each.
CREATE TABLE passages (
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    number INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    class INTEGER NOT NULL,     -- index into the period's classes
    confidence REAL,
    cut INTEGER NOT NULL,       -- the data ended within it
    PRIMARY KEY (part, number)
) WITHOUT ROWID;

CREATE TABLE tallies (
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    hot_spot TEXT NOT NULL,
    seconds REAL NOT NULL,      -- counted, so neither missing nor dead
    unit TEXT,
    assessment TEXT NOT NULL,   -- the curve, scale and factors behind damage and shares
    damage BLOB NOT NULL,
    spectrum BLOB NOT NULL,
    shares BLOB NOT NULL,
    residue BLOB NOT NULL,
    PRIMARY KEY (part, hot_spot)
);

-- The heaviest passages at each hot spot.
CREATE TABLE waveforms (
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    number INTEGER NOT NULL,
    hot_spot TEXT NOT NULL,
    weight REAL NOT NULL,
    points BLOB NOT NULL,
    PRIMARY KEY (part, number, hot_spot)
);
CREATE INDEX waveforms_by_weight ON waveforms (hot_spot, weight);
