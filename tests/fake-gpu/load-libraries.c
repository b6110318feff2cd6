/* Loads each named library as a framework does: by name, through the library path alone. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **names) {
    int failures = count < 2;
    for (int i = 1; i < count; i++) {
        if (!dlopen(names[i], RTLD_NOW)) {
            fprintf(stderr, "%s\n", dlerror());
            failures++;
        }
    }
    return failures > 0;
}
