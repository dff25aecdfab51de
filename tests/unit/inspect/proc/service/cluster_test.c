#include "inspect/proc/service/cluster.h"

#include <criterion/criterion.h>

static void expect_text(char *text, const char *expected)
{
    cr_expect_str_eq(text ?: "(none)", expected);
    free(text);
}

Test(cluster, a_pod_loses_only_the_endings_that_kubernetes_gave_it)
{
    const char *names[][2] = {{"web-7d9f8b6c5-x2x4z", "web"},      {"log-agent-x2x4z", "log-agent"}, {"db-12", "db"},
                              {"report-29081234-x2x4z", "report"}, {"my-store", "my-store"},         {"-0", "-0"}};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        expect_text(cluster_workload_of(names[i][0]), names[i][1]);
}

Test(cluster, only_a_services_domain_names_a_namespace)
{
    expect_text(cluster_namespace_in("nameserver 10.0.0.1\nsearch shop.svc.cluster.local svc.cluster.local\n"), "shop");
    expect_text(cluster_namespace_in("search example.com\n"), "(none)");
}

Test(cluster, only_that_variable_names_the_service)
{
    static const char environment[] = "MY_OTEL_SERVICE_NAME=no\0OTEL_SERVICE_NAME=shop\0KEY=secret";
    expect_text(environment_find(environment, sizeof(environment) - 1, "OTEL_SERVICE_NAME="), "shop");
    expect_text(environment_find(environment, 20, "OTEL_SERVICE_NAME="), "(none)");
}
