/* embedder LIBRUBY RUBY_ARGUMENT...: a program that is not called ruby, and loads the interpreter with dlopen. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;

    if (!library) {
        fprintf(stderr, "embedder: %s\n", dlerror());
        return 1;
    }
    void (*init_stack)(void *) = dlsym(library, "ruby_init_stack");
    void (*init)(void) = dlsym(library, "ruby_init");
    void *(*options)(int, char **) = dlsym(library, "ruby_options");
    int (*run_node)(void *) = dlsym(library, "ruby_run_node");

    init_stack(&library);
    init();
    return run_node(options(argc - 1, argv + 1));
}
