products += executable('tracer-emit', 'tracer-emit.c', dependencies: [tracer_user, dependency('threads')])
