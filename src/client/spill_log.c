/* See spill_log.h. */
#include "postgres.h"

#include "pgstat.h"
#include "utils/guc.h"

#include "client/spill_log.h"

void log_spill(uint64 bytes)
{
	if (bytes == 0)
		return;
	pgstat_report_tempfile(bytes);
	/* Log analyzers know these words. The file lost its name when it was made, so this is only the start of it. */
	if (log_temp_files >= 0 && bytes / 1024 >= (uint64)log_temp_files)
		ereport(LOG, errmsg("temporary file: path \"%s\", size %lu", "base/pgsql_tmp/pgsql_tmp.gpucount",
		                    (unsigned long)bytes));
}
