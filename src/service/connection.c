/* One thread per connection: reads each request, has it checked, and answers it. */
#include "service/connection.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/budget.h"
#include "service/cache/change_log.h"
#include "service/cache/store.h"
#include "service/jobs.h"
#include "service/list_keeper.h"
#include "service/service.h"
#include "service/spread.h"
#include "service/staging.h"

/* Engines ask about cancellation far more often than a system call is worth. */
#define HANGUP_CHECK_MICROSECONDS 2000
/* A cached query sends its next request sooner than a sleeping thread wakes up. */
#define NEXT_REQUEST_MICROSECONDS 100

typedef struct Connection {
	int socket;
	Job *job;
	bool leads;
	bool has_slot;
	uint32_t slot;
	uint64_t last_hangup_check;
} Connection;

/* No signal handler returns in this process, so a blocking call ends early only when the peer has gone. */
static bool receive(Connection *connection, void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t got = recv(connection->socket, (char *)data + done, bytes - done, MSG_WAITALL);

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

/* A stop and continue can cut a blocking send short, so it is resumed. The descriptor may be -1, for none. */
static bool send_parts(Connection *connection, struct iovec *parts, size_t count, int descriptor)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = count, .msg_control = control};
	struct cmsghdr *rights = (struct cmsghdr *)control;

	*rights = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
	memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
	for (message.msg_controllen = descriptor >= 0 ? sizeof(control) : 0; message.msg_iovlen > 0;
	     message.msg_controllen = 0) {
		ssize_t sent = sendmsg(connection->socket, &message, MSG_NOSIGNAL);

		if (sent < 0)
			return false;
		for (; message.msg_iovlen > 0 && (size_t)sent >= message.msg_iov->iov_len; message.msg_iovlen--)
			sent -= (ssize_t)(message.msg_iov++)->iov_len;
		if (message.msg_iovlen > 0)
			*message.msg_iov =
			    (struct iovec){(char *)message.msg_iov->iov_base + sent, message.msg_iov->iov_len - sent};
	}
	return true;
}

static bool send_with_file(Connection *connection, MessageType type, const void *body, size_t bytes, int descriptor)
{
	MessageHeader header = {type, bytes};

	return send_parts(connection, (struct iovec[]){{&header, sizeof(header)}, {(void *)body, bytes}}, 2,
	                  descriptor);
}

static bool send_message(Connection *connection, MessageType type, const void *body, size_t bytes)
{
	return send_with_file(connection, type, body, bytes, -1);
}

static bool reply(Connection *connection, const void *body, size_t bytes)
{
	return send_message(connection, MESSAGE_REPLY, body, bytes);
}

static bool reply_and_free(Connection *connection, void *body, size_t bytes)
{
	bool sent = reply(connection, body, bytes);

	free(body);
	return sent;
}

static bool refuse(Connection *connection, const Failure *failure)
{
	return send_message(connection, MESSAGE_FAILURE, failure, sizeof(Failure));
}

static bool send_rows(void *connection, const void *body, size_t bytes)
{
	return send_message(connection, MESSAGE_ROWS, body, bytes);
}

static bool has_left(void *context)
{
	Connection *connection = context;
	struct pollfd peer = {connection->socket, POLLRDHUP, 0};
	uint64_t now = service_microseconds();

	if (now - connection->last_hangup_check < HANGUP_CHECK_MICROSECONDS)
		return false;
	if (poll(&peer, 1, 0) > 0)
		return true;
	connection->last_hangup_check = now;
	return false;
}

static void leave_job(Connection *connection, bool broken)
{
	if (connection->has_slot)
		staging_return(connection->slot);
	if (connection->job)
		job_leave(connection->job, connection->leads || broken);
	connection->has_slot = false;
	connection->job = NULL;
}

static void poll_briefly(Connection *connection)
{
	uint64_t deadline = service_microseconds() + NEXT_REQUEST_MICROSECONDS;

	while (poll(&(struct pollfd){connection->socket, POLLIN, 0}, 1, 0) == 0 && service_microseconds() < deadline)
		sched_yield();
}

static bool handle_open(Connection *connection, const void *body, size_t bytes)
{
	JobOpened opened;

	connection->job = job_open(body, bytes, &opened);
	connection->leads = true;
	return reply(connection, &opened, sizeof(opened));
}

static bool handle_sort_again(Connection *connection)
{
	JobOpened opened;

	if (!job_sort_again(connection->job, &opened) || !reply(connection, &opened, sizeof(opened)))
		return false;
	poll_briefly(connection);
	return true;
}

static bool handle_rent(Connection *connection, uint32_t share)
{
	uint32_t goes_on = job_pay_rent(connection->job, share);

	if (!goes_on)
		leave_job(connection, false);
	return reply(connection, &goes_on, sizeof(goes_on));
}

static bool handle_join(Connection *connection, uint64_t id)
{
	connection->job = job_join(id);
	connection->leads = false;
	return connection->job ? reply(connection, NULL, 0)
	                       : refuse(connection, &(Failure){.status = ENGINE_CANCELLED});
}

static bool handle_next_blocks(Connection *connection)
{
	VisitList *list;
	Failure failure;
	size_t bytes;

	if (!job_is_sound(connection->job, &failure))
		return refuse(connection, &failure);
	list = job_next_visits(connection->job, &bytes);
	return reply_and_free(connection, list, bytes);
}

static bool handle_lease(Connection *connection)
{
	Failure failure;

	if (!job_is_sound(connection->job, &failure))
		return refuse(connection, &failure);
	connection->slot = staging_lease();
	connection->has_slot = true;
	return reply(connection, &connection->slot, sizeof(connection->slot));
}

static bool handle_batch(Connection *connection, const BatchHeader *batch)
{
	if (connection->has_slot != (batch->rows > 0))
		return false;
	connection->has_slot = false;
	return job_receive_batch(connection->job, batch, connection->slot,
	                         connection->leads ? &(LeaderConnection){send_rows, has_left, connection} : NULL);
}

static bool handle_dictionary_request(Connection *connection, MessageType type, Reader request)
{
	LeaderConnection leader = {send_rows, has_left, connection};
	FileReply answer = {.descriptor = -1};
	Failure failure;
	bool handled = type == MESSAGE_INTERN ? job_intern(connection->job, request, &answer)
	                                      : connection->leads && (type == MESSAGE_RANK ? job_rank : job_match)(
	                                                                 connection->job, request, &leader, &answer);

	if (handled)
		handled = job_is_sound(connection->job, &failure)
		              ? send_with_file(connection, MESSAGE_REPLY, answer.body, answer.bytes, answer.descriptor)
		              : refuse(connection, &failure);
	if (answer.descriptor >= 0)
		close(answer.descriptor);
	free(answer.body);
	/* Without new values, this is a cached query on its way to its answer. */
	if (handled && request.left <= sizeof(RankRequest))
		poll_briefly(connection);
	return handled;
}

static bool handle_ranges(Connection *connection, uint64_t batches)
{
	Failure failure;
	size_t count;
	ValueRange *ranges = job_ranges(connection->job, batches, &(LeaderConnection){send_rows, has_left, connection},
	                                &count, &failure);

	return ranges ? reply_and_free(connection, ranges, count * sizeof(ValueRange)) : refuse(connection, &failure);
}

static bool handle_evaluation(Connection *connection, Reader message, bool is_last)
{
	LeaderConnection leader = {send_rows, has_left, connection};
	Evaluation evaluation;
	JobReport report;
	Failure failure;
	bool finished;

	read_evaluation(&message, &evaluation);
	if (!job_can_evaluate(connection->job, &evaluation))
		return false;
	connection->last_hangup_check = service_microseconds();
	if (!is_last)
		return job_probe(connection->job, &evaluation, NULL, &leader, &failure) ? reply(connection, NULL, 0)
		                                                                        : refuse(connection, &failure);
	finished = job_finish(connection->job, &evaluation, &leader, &report, &failure);
	leave_job(connection, false);
	return finished ? reply(connection, &report, sizeof(report)) : refuse(connection, &failure);
}

static bool handle_spread(Connection *connection, Reader message)
{
	const SpreadRequest *request = reader_take(&message, 1, sizeof(SpreadRequest));
	LeaderConnection leader = {send_rows, has_left, connection};
	Evaluation evaluation;
	Spreader *spreader;
	FileReply answer;
	Failure failure;
	bool is_sound;
	bool handled;

	read_evaluation(&message, &evaluation);
	spreader = job_can_evaluate(connection->job, &evaluation) ? spread_begin(connection->job, request) : NULL;
	if (!spreader)
		return false;
	is_sound = job_probe(connection->job, &evaluation, spreader, &leader, &failure);
	answer = spread_end(spreader);
	handled = is_sound ? reply(connection, answer.body, answer.bytes) : refuse(connection, &failure);
	free(answer.body);
	if (handled)
		poll_briefly(connection);
	return handled;
}

static bool handle_status(Connection *connection)
{
	ServiceStatus status = {
	    budget_limit(), budget_used(), jobs_finished(), getpid(), "", list_keeper_awaits_warming()};

	memcpy(status.device, service_engine->device, sizeof(status.device));
	return reply(connection, &status, sizeof(status));
}

static bool handle_idle_request(Connection *connection, const MessageHeader *header, const void *body)
{
	size_t count;
	void *list;

	switch (header->type) {
	case MESSAGE_OPEN:
		return handle_open(connection, body, header->bytes);
	case MESSAGE_JOIN:
		return handle_join(connection, *(const uint64_t *)body);
	case MESSAGE_STATUS:
		return handle_status(connection);
	case MESSAGE_LIST_CACHE:
		list = cache_list(&count);
		return reply_and_free(connection, list, count * sizeof(CachedColumnInfo));
	case MESSAGE_LIST_JOBS:
		list = jobs_list(&count);
		return reply_and_free(connection, list, count * sizeof(JobInfo));
	case MESSAGE_FOLLOW:
		return reply(connection, &(uint64_t){change_log_follow(*(const uint64_t *)body)}, sizeof(uint64_t));
	case MESSAGE_WAL_MARKS:
		change_log_add(body);
		return true;
	case MESSAGE_WARMED:
		list_keeper_end_warming();
		return reply(connection, NULL, 0);
	case MESSAGE_EVICT:
		cache_evict_table(*(const TableId *)body);
		return reply(connection, NULL, 0);
	default:
		return false;
	}
}

static bool handle_job_request(Connection *connection, const MessageHeader *header, const void *body)
{
	if (header->type == MESSAGE_BATCH)
		return handle_batch(connection, body);
	if (connection->has_slot)
		return false;
	switch (header->type) {
	case MESSAGE_WAL_MARKS:
		change_log_add(body);
		return true;
	case MESSAGE_SORT_AGAIN:
		return connection->leads && handle_sort_again(connection);
	case MESSAGE_RENT:
		return connection->leads && handle_rent(connection, *(const uint32_t *)body);
	case MESSAGE_NEXT_BLOCKS:
		return handle_next_blocks(connection);
	case MESSAGE_LEASE:
		return handle_lease(connection);
	case MESSAGE_INTERN:
	case MESSAGE_RANK:
	case MESSAGE_MATCH:
		return handle_dictionary_request(connection, header->type, (Reader){body, header->bytes});
	case MESSAGE_SPREAD:
		return connection->leads && handle_spread(connection, (Reader){body, header->bytes});
	case MESSAGE_RANGES:
		return connection->leads && handle_ranges(connection, *(const uint64_t *)body);
	case MESSAGE_PROBE:
	case MESSAGE_FINISH:
		return connection->leads &&
		       handle_evaluation(connection, (Reader){body, header->bytes}, header->type == MESSAGE_FINISH);
	default:
		return false;
	}
}

static bool handle_request(Connection *connection, const MessageHeader *header)
{
	void *body;
	bool handled;

	if (header->bytes > MAX_BODY_BYTES)
		return false;
	body = service_allocate(header->bytes, 1);
	handled = receive(connection, body, header->bytes) && request_is_well_formed(header, body) &&
	          (connection->job ? handle_job_request : handle_idle_request)(connection, header, body);
	free(body);
	if (handled && connection->job &&
	    (header->type == MESSAGE_OPEN || header->type == MESSAGE_RANGES || header->type == MESSAGE_PROBE))
		poll_briefly(connection);
	return handled;
}

void serve_connection(int socket)
{
	Connection connection = {.socket = socket};
	MessageHeader header;
	bool sound = send_parts(&connection, &(struct iovec){&service_hello, sizeof(Hello)}, 1, staging_descriptor());

	while (sound && receive(&connection, &header, sizeof(header)))
		sound = handle_request(&connection, &header);
	leave_job(&connection, !sound);
	close(socket);
}
