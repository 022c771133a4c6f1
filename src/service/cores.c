/*
 * A container that is limited to two cores' time still sees all of the host's cores. A thread for each would use up
 * the quota early in every period, and the whole container, PostgreSQL included, would then stand still until the
 * next.
 */
#include "service/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A quota is so much CPU time in each period. */
enum {
	QUOTA,
	PERIOD
};

/* A test supplies its own /proc and /sys under another root. */
static const char *system_root(void)
{
#ifdef GPUCOUNT_TEST_HOOKS
	const char *root = getenv("GPUCOUNT_TEST_SYSTEM_ROOT");

	if (root)
		return root;
#endif
	return "";
}

/* Reads the numbers that a file of a control group starts with. 0 stands for a missing one, and for "max". */
static void read_numbers(const char *mount, const char *group, const char *name, long *numbers, int count)
{
	char text[PATH_MAX];
	char *next = text;
	FILE *file;

	snprintf(text, sizeof(text), "%s%s%s/%s", system_root(), mount, group, name);
	file = fopen(text, "re");
	if (!file || !fgets(text, sizeof(text), file))
		text[0] = '\0';
	if (file)
		fclose(file);
	for (int i = 0; i < count; i++)
		numbers[i] = strtol(next, &next, 10);
}

/* INT_MAX if the group has no quota. */
static int quota_cores(const char *group, int version)
{
	long microseconds[2];

	if (version == 2)
		read_numbers("/sys/fs/cgroup", group, "cpu.max", microseconds, 2);
	else {
		read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", &microseconds[QUOTA], 1);
		read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", &microseconds[PERIOD], 1);
	}
	if (microseconds[QUOTA] <= 0 || microseconds[PERIOD] <= 0)
		return INT_MAX;
	return (int)MIN((microseconds[QUOTA] - 1) / microseconds[PERIOD] + 1, INT_MAX);
}

/*
 * The quota of every ancestor applies too. Going up also finds the group of a container that is told the host's
 * name for it, but has it mounted as the root. Cuts `group` short.
 */
static int least_quota_cores(char *group, int version)
{
	int cores = quota_cores(group, version);
	char *slash;

	while ((slash = strrchr(group, '/'))) {
		int inherited;

		*slash = '\0';
		inherited = quota_cores(group, version);
		cores = MIN(cores, inherited);
	}
	return cores;
}

/* Takes a line of /proc/self/cgroup: "0::/group" for version 2, or such as "4:cpu,cpuacct:/group" for version 1. */
static int hierarchy_cores(char *line)
{
	char *controllers;
	char *group;

	strsep(&line, ":");
	controllers = strsep(&line, ":");
	group = strsep(&line, "\n");
	if (!group)
		return INT_MAX;
	if (controllers[0] == '\0')
		return least_quota_cores(group, 2);
	while (controllers)
		if (strcmp(strsep(&controllers, ","), "cpu") == 0)
			return least_quota_cores(group, 1);
	return INT_MAX;
}

int usable_cores(void)
{
	cpu_set_t allowed;
	int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
	char line[PATH_MAX];
	FILE *hierarchies;

	snprintf(line, sizeof(line), "%s/proc/self/cgroup", system_root());
	hierarchies = fopen(line, "re");
	if (!hierarchies)
		return cores;
	while (fgets(line, sizeof(line), hierarchies)) {
		int quota = hierarchy_cores(line);

		cores = MIN(cores, quota);
	}
	fclose(hierarchies);
	return cores;
}
