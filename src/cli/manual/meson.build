datadir = get_option('datadir')
# The folder of man pages, one for each command; then the completions for bash and for zsh.
custom_target(
  'manual',
  output: ['man1', 'weft', '_weft'],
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
