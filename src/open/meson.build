sources += files('finish.c', 'inputs.c', 'locator.c', 'output.c', 'query.c', 'omissions.c')
