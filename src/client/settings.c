#include "postgres.h"

#include "client/settings.h"

/* api/module.c defines them to the server, which fills them in. */
Settings settings;
