/* The advice to a user whom the kernel does not let record. A test cannot set the level itself. */
#include "record/kernel/rings.h"
#include "unit.h"

static void the_capability_depends_on_the_level(void **state)
{
	AUTO_FREE char *upstream = rings_advise(2, false, 0);
	AUTO_FREE char *debian = rings_advise(3, false, 0);
	AUTO_FREE char *container = rings_advise(4, true, 0);

	assert_non_null(strstr(upstream, "with CAP_PERFMON"));
	assert_non_null(strstr(debian, "with CAP_SYS_ADMIN"));
	assert_non_null(strstr(debian, "sysctl kernel.perf_event_paranoid=-1"));
	assert_non_null(strstr(container, "add CAP_SYS_ADMIN"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_capability_depends_on_the_level),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
