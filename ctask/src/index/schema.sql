-- A session, or a conversation that was held outside ctask.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    workspace TEXT NOT NULL,
    history TEXT,
    task TEXT,
    run TEXT,
    schedule TEXT,
    is_estimate INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX sources_by_history ON sources (history);

-- When each session held a conversation. Here and below, the source 0 stands for what has been
-- forgotten, so that no import brings that back.
CREATE TABLE spans (
    conversation TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    source INTEGER NOT NULL,
    PRIMARY KEY (conversation, start, source)
) STRICT, WITHOUT ROWID;

CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL UNIQUE,
    source INTEGER NOT NULL,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;

-- ctask splits text into words itself, so the plainest tokenizer does.
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', columnsize = 0, tokenize = 'ascii');
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

-- The agent's own price is in billionths of a dollar, so that sums are exact.
CREATE TABLE requests (
    key INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    time INTEGER NOT NULL,
    model TEXT NOT NULL,
    is_long INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_hour INTEGER NOT NULL,
    price INTEGER
) STRICT;
CREATE INDEX requests_by_time ON requests (time);
CREATE INDEX requests_by_source ON requests (source);

-- The sums of the requests in each quarter of an hour, with which a day begins in every time zone.
CREATE TABLE totals (
    source INTEGER NOT NULL,
    time INTEGER NOT NULL,
    model TEXT NOT NULL,
    is_long INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_hour INTEGER NOT NULL,
    price INTEGER
) STRICT;
CREATE INDEX totals_by_source ON totals (source);

-- How far each of the agents' logs has been imported.
CREATE TABLE logs (name TEXT PRIMARY KEY, cursor TEXT NOT NULL) STRICT;

-- The steps that are taken only once, and have been.
CREATE TABLE milestones (name TEXT PRIMARY KEY) STRICT
