/* Runs part of a test under a limit of the kind that containers have. */
#include "support.h"

#include <sys/stat.h>
#include <sys/wait.h>

/* Finds this process's cgroup for a controller. Returns the version of cgroups, or 0. */
static int find_cgroup(const char *controller, char *directory, size_t size) {
    FILE *groups = fopen("/proc/self/cgroup", "r");
    int version = 0;
    char line[512], first[32], path[256];
    while (groups && version != 1 && fgets(line, sizeof line, groups)) {
        if (sscanf(line, "%*d:%31[^,:]%*[^/]%255s", first, path) == 2 && !strcmp(first, controller)) version = 1;
        else if (sscanf(line, "0::%255s", path) == 1) version = 2;
        else continue;
        snprintf(directory, size, "/sys/fs/cgroup/%s%s", version == 1 ? controller : "", path);
    }
    if (groups) fclose(groups);
    return version;
}

void in_cgroup(const char *controller, const char *file_v1, const char *file_v2, const char *limit, void (*body)()) {
    char directory[512], own[64];
    int version = find_cgroup(controller, directory, sizeof directory);
    snprintf(own, sizeof own, "lanepool-test-%d", getpid());
    if (!version || chdir(directory) != 0 || mkdir(own, 0755) != 0) skip("cannot make a cgroup");

    enum { NO_CONTROLLER = 2 };
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE / SECOND);
        const char *file = version == 1 ? file_v1 : file_v2;
        if (chdir(own) != 0 || access(file, W_OK) != 0) _exit(NO_CONTROLLER);
        write_file(file, limit);
        write_file("cgroup.procs", "0");
        body();
        _exit(EXIT_SUCCESS);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    AWAIT(rmdir(own) == 0);
    if (WEXITSTATUS(status) == NO_CONTROLLER) skip("a new cgroup lacks the controller");
    CHECK_EQ(status, 0);
}
