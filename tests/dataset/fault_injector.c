/* An LD_PRELOAD library that injects a fault into a write, sync, rename or unlink of a path in
   $FAULT_DIRECTORY. It wraps libc, so that it also intercepts the calls that SQLite makes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ORIGINAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* The values are those of FaultMode in fault_sweep.py. */
enum fault_mode { KILL, FAIL_ONCE, DISK_FULL };
enum disk_usage { USES_NO_SPACE, USES_SPACE };

static enum fault_mode mode;
static bool is_enabled;
static int calls_before_fault;
bool was_fault_injected;

/* Let `call_index` intercepted calls succeed, and inject the fault into the next one. */
void schedule_fault(enum fault_mode new_mode, int call_index) {
    mode = new_mode;
    calls_before_fault = call_index;
    is_enabled = true;
}

/* Count one call on `path`, and return whether it must fail with the errno that this sets. */
static bool inject_path_fault(const char *path, enum disk_usage usage) {
    if (!is_enabled || !strstr(path, getenv("FAULT_DIRECTORY"))) return false;
    if (calls_before_fault > 0) {
        calls_before_fault--;
        return false;
    }
    was_fault_injected = true;
    if (mode == KILL) raise(SIGKILL);
    if (mode == FAIL_ONCE) {
        is_enabled = false;
        errno = EIO;
        return true;
    }
    errno = ENOSPC;
    return usage == USES_SPACE;
}

static bool inject_descriptor_fault(int descriptor, enum disk_usage usage) {
    if (!is_enabled) return false;
    char link_path[PATH_MAX];
    char path[PATH_MAX] = {0};
    snprintf(link_path, sizeof link_path, "/proc/self/fd/%d", descriptor);
    return readlink(link_path, path, sizeof path - 1) > 0 && inject_path_fault(path, usage);
}

ssize_t write(int descriptor, const void *buffer, size_t byte_count) {
    if (inject_descriptor_fault(descriptor, USES_SPACE)) return -1;
    return ORIGINAL(write)(descriptor, buffer, byte_count);
}

ssize_t pwrite64(int descriptor, const void *buffer, size_t byte_count, off64_t offset) {
    if (inject_descriptor_fault(descriptor, USES_SPACE)) return -1;
    return ORIGINAL(pwrite64)(descriptor, buffer, byte_count, offset);
}

/* The real sync is skipped, because SIGKILL, unlike power loss, keeps the page cache. */
int fsync(int descriptor) {
    return inject_descriptor_fault(descriptor, USES_NO_SPACE) ? -1 : 0;
}

int fdatasync(int descriptor) {
    return fsync(descriptor);
}

int rename(const char *old_path, const char *new_path) {
    if (inject_path_fault(new_path, USES_NO_SPACE)) return -1;
    return ORIGINAL(rename)(old_path, new_path);
}

int unlink(const char *path) {
    if (inject_path_fault(path, USES_NO_SPACE)) return -1;
    return ORIGINAL(unlink)(path);
}
