sources += files('device.c', 'requests.c')
