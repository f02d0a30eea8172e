# It is no part of the core, so that libweft.so needs no terminal library.
ncurses = dependency('ncursesw', required: get_option('top'), include_type: 'system')
top = declare_dependency()
if ncurses.found()
  top_sources = files(
    'canvas.c',
    'draw.c',
    'keys.c',
    'pages.c',
    'panes.c',
    'screen.c',
    'terminal.c',
  )
  top = declare_dependency(
    link_with: static_library(
      'weft-top',
      top_sources,
      include_directories: '..',
      dependencies: [libraries, ncurses],
    ),
    compile_args: '-DWEFT_HAS_TOP',
    dependencies: ncurses.partial_dependency(link_args: true, links: true),
  )
endif
