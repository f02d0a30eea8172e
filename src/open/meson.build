sources += files('answer.c', 'inputs.c', 'locator.c', 'output.c', 'query.c', 'thinning.c')
