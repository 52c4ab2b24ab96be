/* Run by CMake: succeeds if a CUDA driver loads and has a device. */
#include <dlfcn.h>
#include <stddef.h>

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return 1;
    int (*initialise)(unsigned flags);
    *(void **)&initialise = dlsym(driver, "cuInit");
    return initialise == NULL || initialise(0) != 0;
}
