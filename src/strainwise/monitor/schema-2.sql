-- What format 2 adds. A part that was booked in format 1 has no row in these tables.

CREATE TABLE vehicles (
    part INTEGER PRIMARY KEY REFERENCES parts ON DELETE CASCADE,
    classes TEXT NOT NULL,      -- JSON: the labels that the part's class numbers stand for
    details TEXT                -- JSON: each passage's lane, speed, weight, axle loads, spacings and remarks
);

-- How the channels behaved, alone and against each other.
CREATE TABLE gauges (
    part INTEGER PRIMARY KEY REFERENCES parts ON DELETE CASCADE,
    units TEXT NOT NULL,        -- JSON: the channels with their units
    levels BLOB NOT NULL,
    spectra BLOB NOT NULL
);

CREATE TABLE evidence (
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    hot_spot TEXT NOT NULL,
    facts TEXT NOT NULL,        -- JSON: what was left out, clipped or outside a sensor's range
    outline BLOB NOT NULL,      -- the turning points of the larger cycles
    PRIMARY KEY (part, hot_spot)
);

-- Recordings that contradict one that was booked before them, and so get only the time that is free.
CREATE TABLE yielding (
    recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE
);
