-- Instants are .NET ticks. A row of a raw archive ends where it starts.

-- The declared columns are added to this table.
CREATE TABLE samples (
    series BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    ends BIGINT NOT NULL,
    was_updated BIGINT NOT NULL,
    writer BIGINT NOT NULL,
    PRIMARY KEY (series, starts, ends)
) /* clustered */;

-- An anchor points at its series' newest sample, so the two cannot disagree.
CREATE TABLE series (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    parent TEXT,
    anchor_starts BIGINT NOT NULL,
    anchor_ends BIGINT NOT NULL,
    row_count BIGINT NOT NULL
) /* clustered */;

CREATE TABLE writers (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    last_write BIGINT NOT NULL
) /* clustered */;

-- Keys are bytes so that both databases order them alike.
CREATE TABLE checkpoints (
    writer BIGINT NOT NULL,
    name BYTEA NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (writer, name)
) /* clustered */;

CREATE TABLE watermarks (
    rollup TEXT NOT NULL,
    series BIGINT NOT NULL,
    watermark BIGINT NOT NULL,
    PRIMARY KEY (rollup, series)
) /* clustered */;

-- Buckets whose rows changed beyond the retroactive reach.
CREATE TABLE stale (
    rollup TEXT NOT NULL,
    series BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    PRIMARY KEY (rollup, series, starts)
) /* clustered */;
