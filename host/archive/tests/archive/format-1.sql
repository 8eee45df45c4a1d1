-- A SQLite archive of format 1, dumped. Every later version must open it, so it never changes.
CREATE TABLE archive (
                format BIGINT NOT NULL, state TEXT NOT NULL, failure TEXT, definition TEXT, horizon BIGINT NOT NULL);
INSERT INTO "archive" VALUES(1,'activated',NULL,'{"kind":"time-range","columns":{"DocumentDate":"datetime","Quality":"int","Value":"double"},"precedence":[{"column":"Quality","order":"lower-wins"},{"column":"DocumentDate","order":"higher-wins"}],"rollups":{"daily":{"bucket":"1d","timezone":"Europe/Vienna","columns":["Value_max","Value_sum"]}}}',0);
CREATE TABLE checkpoints (
    writer BIGINT NOT NULL,
    name BYTEA NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (writer, name)
) WITHOUT ROWID;
INSERT INTO "checkpoints" VALUES(1,X'612E6A736F6E',X'0102');
CREATE TABLE "daily_rollup" (series BIGINT NOT NULL, starts BIGINT NOT NULL, ends BIGINT NOT NULL, "c_Value_sum" DOUBLE PRECISION, "c_Value_max" DOUBLE PRECISION, PRIMARY KEY (series, starts, ends)) WITHOUT ROWID;
INSERT INTO "daily_rollup" VALUES(1,638396604000000000,638397468000000000,1.5,1.5);
INSERT INTO "daily_rollup" VALUES(1,638448444000000000,638449308000000000,2.5,2.5);
CREATE TABLE samples (
    series BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    ends BIGINT NOT NULL,
    was_updated BIGINT NOT NULL,
    writer BIGINT NOT NULL, "c_Value" DOUBLE PRECISION, "c_Quality" BIGINT, "c_DocumentDate" BIGINT,
    PRIMARY KEY (series, starts, ends)
) WITHOUT ROWID;
INSERT INTO "samples" VALUES(1,638396604000000000,638396613000000000,1,1,4.0,NULL,NULL);
INSERT INTO "samples" VALUES(1,638448444000000000,638448453000000000,0,1,2.5,1,638396604000000000);
CREATE TABLE series (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    parent TEXT,
    anchor_starts BIGINT NOT NULL,
    anchor_ends BIGINT NOT NULL,
    row_count BIGINT NOT NULL
) WITHOUT ROWID;
INSERT INTO "series" VALUES(1,'m','plant',638448444000000000,638448453000000000,2);
CREATE TABLE stale (
    rollup TEXT NOT NULL,
    series BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    PRIMARY KEY (rollup, series, starts)
) WITHOUT ROWID;
INSERT INTO "stale" VALUES('daily',1,638396604000000000);
CREATE TABLE watermarks (
    rollup TEXT NOT NULL,
    series BIGINT NOT NULL,
    watermark BIGINT NOT NULL,
    PRIMARY KEY (rollup, series)
) WITHOUT ROWID;
INSERT INTO "watermarks" VALUES('daily',1,638449308000000000);
CREATE TABLE writers (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    last_write BIGINT NOT NULL
) WITHOUT ROWID;
INSERT INTO "writers" VALUES(1,'meters',639338292502855692);
