#include "config/ini_file.h"
#include "unit_test.h"

static bool read_ini(struct config *config, const char *text, struct failure *failure)
{
    config_begin(config, &(struct machine){0});
    return ini_file_apply(config, "config.ini", text, 0, failure);
}

static void ndbs_value_for_no_node_group_is_ignored_with_a_notice(void **state)
{
    (void)state;
    struct config config;
    assert_true(read_ini(&config, "[ndbd]\nNodegroup=65536\nPort=7\n", &(struct failure){0}));
    assert_int_equal(config.settings.node_group, 0);
    assert_int_equal(config.settings.port, 7);
    assert_int_equal(config.notices.count, 1);
    assert_non_null(strstr(config.notices.lines[0], "config.ini:2: Nodegroup is ignored: 65536 is NDB's"));
    config_free(&config);
}

static void any_other_node_group_is_taken_or_refused(void **state)
{
    (void)state;
    struct config config;
    struct failure failure;
    assert_true(read_ini(&config, "[ndbd]\nNodeGroup=3\n", &failure));
    assert_int_equal(config.settings.node_group, 3);
    assert_int_equal(config.notices.count, 0);
    config_free(&config);

    assert_false(read_ini(&config, "[ndbd]\nNodeGroup=1024\n", &failure));
    assert_non_null(strstr(failure.message, "config.ini:2: NodeGroup: \"1024\" is out of range"));
    config_free(&config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ndbs_value_for_no_node_group_is_ignored_with_a_notice),
        cmocka_unit_test(any_other_node_group_is_taken_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
