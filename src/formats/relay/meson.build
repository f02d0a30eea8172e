sources += files(
  'connection.c',
  'feed.c',
  'missed.c',
  'packets.c',
  'protocol.c',
  'save.c',
  'saved_gaps.c',
  'sessions.c',
  'streams.c',
  'traces.c',
  'url.c',
)
