/*
 * A libFuzzer target for the service's decoder. What it accepts is then used as the service would use it, so that
 * the sanitizers also find what it should have refused. .ci/sanitizers builds and runs it.
 *
 * The input is a message type, a change of length, and then either the body or changes to a sound MESSAGE_OPEN,
 * which is too long for the fuzzer to stumble on.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/job.h"
#include "protocol/decode.h"

#define ROWS 4
#define CHANGE_A_SOUND_OPEN 0x80

typedef struct SoundOpen {
	OpenJob open;
	int64_t boundary;
	TableScan table;
	TableKey table_key;
	ColumnKey keys[2];
	ChunkStamp stamp;
	BlockSet all_visible;
} SoundOpen;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void *allocate(void *context, size_t bytes)
{
	return malloc(bytes);
}

static void release(void *context, void *memory)
{
	free(memory);
}

static bool reserve(void *context, size_t bytes)
{
	return true;
}

static void unreserve(void *context, size_t bytes) {}

static void count_some_rows(const JobSpec *spec, const int64_t *boundaries, bool folded)
{
	Engine *engine = cpu_engine_open(&(EngineMemory){allocate, release, reserve, unreserve, NULL}, 1);
	int64_t values[ROWS] = {3, 1, 3, 900};
	int64_t cells[ROWS * MAX_RESULT_CELLS];
	PlainColumn columns[MAX_INPUT_COLUMNS];
	EngineCall call = {0};
	EngineJob job;

	for (int c = 0; c < spec->columns; c++)
		columns[c] = (PlainColumn){values, NULL, {1, 900}};
	job_init(&job, engine, spec);
	job.data.boundaries = boundaries;
	job_add_columns(&job, &call, columns, ROWS);
	if (folded)
		job_fold(&job, &call);
	for (int pass = 0; pass < spec->passes; pass++) {
		JobAnswer answer;
		size_t rows;

		if (job_count(&job, &call, pass, &answer) == ENGINE_OK)
			job_answer_read(&answer, &call, cells, ROWS, &rows);
		job_answer_release(&answer);
	}
	job_release(&job);
	engine->ops->close(engine);
}

static void use_open(Reader reader, bool folded)
{
	const OpenJob *open;
	const int64_t *boundaries;
	DecodedScan table;

	if (!read_open(&reader, &open, &boundaries))
		abort();
	for (uint32_t t = 0; t < open->tables; t++) {
		if (!read_table_scan(&reader, open->spec.columns, &table))
			abort();
		for (uint32_t chunk = 0; table.keys && chunk < chunks_covering(table.blocks); chunk++)
			if (table.stamps[chunk].partial)
				block_set_size(table.partial_sets++);
	}
	count_some_rows(&open->spec, boundaries, folded);
}

/* Each change is two bytes of offset and the byte to put there. */
static void change_sound_open(SoundOpen *sound, const uint8_t *changes, size_t size)
{
	*sound = (SoundOpen){.open = {.spec = {.passes = 1, .columns = 2}, .tables = 1}, .table = {10, 1}};
	sound->keys[0].attnum = 1;
	sound->keys[1].attnum = 2;
	sound->stamp = (ChunkStamp){1, 1};
	sound->open.spec.conditions = (Conditions){{{0, 1, .on_fail = STEP_REJECT}}, 1, 1};
	for (int pass = 0; pass < MAX_PASSES; pass++)
		sound->open.spec.pass[pass] = request_for(pass % FINISHER_COUNT, 2);
	for (; size >= 3; changes += 3, size -= 3)
		((uint8_t *)sound)[(changes[0] << 8 | changes[1]) % offsetof(SoundOpen, all_visible)] = changes[2];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const void *source = data + 2;
	MessageHeader header;
	SoundOpen sound;
	void *body;

	if (size < 2)
		return 0;
	header = (MessageHeader){data[0], size - 2};
	if (data[0] & CHANGE_A_SOUND_OPEN) {
		change_sound_open(&sound, data + 2, size - 2);
		header = (MessageHeader){MESSAGE_OPEN, sizeof(sound) - data[1]};
		source = &sound;
	}
	/* Aligned, and no longer than it says, as in the service. */
	body = memcpy(malloc(header.bytes + (header.bytes == 0)), source, header.bytes);
	if (request_is_well_formed(&header, body) && header.type == MESSAGE_OPEN)
		use_open((Reader){body, header.bytes}, data[0] & 1);
	free(body);
	return 0;
}
