# It is no part of the core, so that libweft.so needs no HTTP library.
microhttpd = dependency('libmicrohttpd', required: get_option('view'), include_type: 'system')
esbuild = find_program('esbuild', required: get_option('view'))
view = declare_dependency()
if microhttpd.found() and esbuild.found()
  embed = find_program('../../scripts/embed-viewer')
  page = custom_target(
    output: 'assets.c',
    depfile: 'assets.d',
    command: [embed, esbuild, meson.project_source_root() / 'viewer', '@OUTPUT@', '@DEPFILE@'],
  )
  view_sources = files(
    'events.c',
    'flame.c',
    'intervals.c',
    'jobs.c',
    'fingerprints.c',
    'recent_events.c',
    'request.c',
    'results.c',
    'server.c',
    'status.c',
    'tracks.c',
    'viewer.c',
    'why.c',
  )
  view = declare_dependency(
    link_with: static_library(
      'weft-view',
      [view_sources, page],
      include_directories: '..',
      dependencies: [libraries, microhttpd],
    ),
    compile_args: '-DWEFT_HAS_VIEW',
    dependencies: microhttpd,
  )
endif
