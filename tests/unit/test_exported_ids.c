/* The ids under which Perfetto and Trace Compass are shown Xen's vCPUs. */
#include "export/model_export.h"
#include "unit.h"

static void only_xens_own_threads_are_renumbered(void **state)
{
	struct machine xen = { .is_xen = true };
	struct thread vcpu = { .machine = &xen, .pid = NO_ID, .tid = NO_ID, .vm = 2, .vcpu = 3 };
	struct thread kvm = { .machine = &xen, .pid = 400, .tid = 401, .vm = 400 };

	assert_int_equal(exported_pid(&vcpu), 20001);
	assert_int_equal(exported_tid(&vcpu), 20004);
	assert_int_equal(exported_tid(&kvm), 401);
	kvm.vm = kvm.pid = 4000000;
	assert_int_equal(exported_pid(&kvm), 4000000);
	vcpu.vcpu = INT32_MAX;
	assert_int_equal(exported_tid(&vcpu), NO_ID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_xens_own_threads_are_renumbered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
