/* Loading and unloading modules that `wick build` made. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <wick/abi.h>

#include "planner.h"
#include "supplied.h"

static const char entry_name[] = "wick_module_entry";

wick_status wick_module_load(const char *path, const wick_module **module) {
    WICK_NEED(module);
    *module = NULL;
    WICK_NEED(path);
    /* Given a bare name, dlopen would search the system's folders instead of this one. */
    char file[PATH_MAX];
    if (snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path) >= PATH_MAX)
        return wick_fail(WICK_ERROR_MODULE, "cannot load a module: its path is too long");
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return wick_fail(WICK_ERROR_MODULE, "cannot load the module %s", dlerror());

    const wick_module *found = dlsym(library, entry_name);
    if (WICK_IS_CURRENT(found)) {
        atomic_store(&wick_loadable_planners, wick_supplied_planners);
        *module = found;
        return WICK_OK;
    }
    if (found)
        wick_set_message("%s was built for ABI version %u, but Wick %s has version %d; rebuild it "
                         "with `wick build`",
                         path, found->abi_version, WICK_VERSION, WICK_ABI_VERSION);
    else
        wick_set_message("%s is not a Wick module; make one with `wick build`", path);
    dlclose(library);
    return WICK_ERROR_MODULE;
}

void wick_module_unload(const wick_module *module) {
    Dl_info where;
    void *library = module && dladdr(module, &where) && where.dli_fname
                        ? dlopen(where.dli_fname, RTLD_NOW | RTLD_NOLOAD)
                        : NULL;
    if (!library)
        return;
    if (dlsym(library, entry_name) == module)
        dlclose(library); /* undoes wick_module_load; a module that was linked in is left alone */
    dlclose(library);
}
