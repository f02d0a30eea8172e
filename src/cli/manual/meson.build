datadir = get_option('datadir')
# One page for each command, so Meson knows only their folder.
custom_target(
  'manual',
  output: ['man1', 'weft.bash', '_weft'],
  command: [
    executable(
      'weft-manual',
      files('completions.c', 'main.c', 'man.c'),
      dependencies: commands,
    ),
    '@OUTPUT@',
  ],
  install: true,
  install_dir: [
    get_option('mandir'),
    datadir / 'bash-completion/completions',
    datadir / 'zsh/site-functions',
  ],
)
