/* See load_requests.h. A request is a pinned segment of shared memory, since a table can have many partitions. */
#include "postgres.h"

#include "client/load_requests.h"
#include "client/settings.h"
#include "client/shared_state.h"

typedef struct LoadRequest {
	int count;
	ListedColumn columns[FLEXIBLE_ARRAY_MEMBER];
} LoadRequest;

bool can_request_load(void)
{
	return settings.is_preloaded && settings.prewarm;
}

static bool enqueue(dsm_handle request)
{
	SharedState *state = shared_state();
	Latch *leader;
	bool has_room;

	SpinLockAcquire(&state->lock);
	has_room = state->load_request_count < MOST_LOAD_REQUESTS;
	if (has_room)
		state->load_requests[state->load_request_count++] = request;
	leader = state->prewarm_leader;
	SpinLockRelease(&state->lock);
	if (leader)
		SetLatch(leader);
	return has_room;
}

void request_load(const List *columns)
{
	dsm_segment *segment = dsm_create(offsetof(LoadRequest, columns) + list_length(columns) * sizeof(ListedColumn),
	                                  DSM_CREATE_NULL_IF_MAXSEGMENTS);
	LoadRequest *request;

	if (!segment)
		return;
	request = dsm_segment_address(segment);
	request->count = list_length(columns);
	for (int c = 0; c < request->count; c++)
		request->columns[c] = *(ListedColumn *)list_nth(columns, c);
	dsm_pin_segment(segment);
	if (!enqueue(dsm_segment_handle(segment)))
		dsm_unpin_segment(dsm_segment_handle(segment));
	dsm_detach(segment);
}

static dsm_handle dequeue(void)
{
	SharedState *state = shared_state();
	dsm_handle request;

	SpinLockAcquire(&state->lock);
	request =
	    state->load_request_count > 0 ? state->load_requests[--state->load_request_count] : DSM_HANDLE_INVALID;
	SpinLockRelease(&state->lock);
	return request;
}

List *take_load_requests(void)
{
	List *columns = NIL;

	for (dsm_handle handle = dequeue(); handle != DSM_HANDLE_INVALID; handle = dequeue()) {
		dsm_segment *segment = dsm_attach(handle);
		const LoadRequest *request = dsm_segment_address(segment);

		dsm_unpin_segment(handle);
		for (int c = 0; c < request->count; c++)
			columns =
			    lappend(columns, memcpy(palloc(sizeof(ListedColumn)), &request->columns[c], sizeof(ListedColumn)));
		dsm_detach(segment);
	}
	return columns;
}
