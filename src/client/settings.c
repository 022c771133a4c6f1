/* The settings' values. api/module.c registers them. */
#include "postgres.h"

#include "utils/guc.h"

#include "client/settings.h"

/* api/module.c defines them to the server, which fills them in. */
Settings settings;

uint64 temporary_file_limit(void)
{
	return temp_file_limit < 0 ? PG_UINT64_MAX : (uint64)temp_file_limit * 1024;
}
