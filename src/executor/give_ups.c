/* See give_ups.h. */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "executor/give_ups.h"

#define PLACES 64
#define FIRST_PAUSE 16
#define LONGEST_PAUSE 1024

typedef struct GiveUp {
	uint32 key;
	int pause; /* in runs */
	int runs_left;
} GiveUp;

/* A query takes over the place of another, which only costs that one a job. */
static GiveUp give_ups[PLACES];
static bool has_any;

/* With more memory the job may succeed. */
static uint32 key_of(const PlanState *node)
{
	const char *text = node->state->es_sourceText ? node->state->es_sourceText : "";

	return hash_combine(hash_combine(hash_bytes((const unsigned char *)text, (int)strlen(text)),
	                                 murmurhash32(node->plan->plan_node_id)),
	                    murmurhash32(get_hash_memory_limit() / 1024));
}

void remember_give_up(const PlanState *node)
{
	uint32 key = key_of(node);
	GiveUp *place = &give_ups[key % PLACES];
	int pause = place->key == key ? Min(4 * place->pause, LONGEST_PAUSE) : FIRST_PAUSE;

	*place = (GiveUp){key, pause, pause};
	has_any = true;
}

bool gave_up_lately(const PlanState *node)
{
	uint32 key = has_any ? key_of(node) : 0;
	GiveUp *place = &give_ups[key % PLACES];

	if (place->key != key || place->runs_left == 0)
		return false;
	place->runs_left--;
	return true;
}
