-- Each finished part of a message, with its conversation. Tool output is left out, as it can be huge.
WITH RECURSIVE tree (id, root, directory) AS (
    SELECT id, id, directory FROM session WHERE parent_id IS NULL AND WANTED
    UNION
    SELECT session.id, root, tree.directory FROM session JOIN tree ON session.parent_id = tree.id
)
SELECT part.time_updated, json_object(
    'conversation', root,
    'directory', directory,
    'subagent', root != tree.id,
    'time', strftime('%Y-%m-%dT%H:%M:%fZ', (message.data ->> '$.time.created') / 1000.0, 'unixepoch'),
    'role', message.data ->> '$.role',
    'model', message.data ->> '$.modelID',
    'started_in', message.data ->> '$.path.cwd',
    'part', json_remove(part.data, '$.state.output', '$.state.metadata', '$.state.attachments')
)
FROM tree
CROSS JOIN part ON part.session_id = tree.id
CROSS JOIN message ON message.id = part.message_id
WHERE part.time_updated >= ? AND part.data ->> '$.type' IN ('text', 'tool', 'step-finish')
