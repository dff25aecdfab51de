/* What a process shows of its place in a cluster. Nothing is asked of the cluster itself. */
#pragma once

#include "inspect/proc/service/environment.h"

/* Each is NULL if it is not known, and else the caller's to free. */
struct cluster_names {
    char *service, *pod, *namespace;
};

/*
 * Of its environment only OTEL_SERVICE_NAME is kept. In a pod, the pod's name is its host name, and its namespace is
 * the first domain that its resolver searches; without that variable, the service is what the pod is one of.
 */
struct cluster_names cluster_names_read(pid_t pid, struct environ_place environment, bool is_in_pod);

/* The parts of that which parse. The last gives what a pod is one of: web for web-7d9f8b6c5-x2x4z or web-0. */
char *cluster_namespace_in(const char *resolver);
char *cluster_workload_of(const char *pod);
