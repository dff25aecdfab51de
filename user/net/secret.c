#include "net/secret.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/common.h"
#include "base/log.h"

#define WHITE_SPACE " \t\r\n"

int secret_copy(const char *source, const char *value, char secret[SECRET_SIZE])
{
    value += strspn(value, WHITE_SPACE);
    size_t length = strlen(value);
    while (length > 0 && strchr(WHITE_SPACE, value[length - 1]))
        length--;

    bool is_one_line = length > 0 && length < SECRET_SIZE;
    for (size_t i = 0; i < length; i++)
        is_one_line = is_one_line && !iscntrl((unsigned char)value[i]);
    if (!is_one_line) {
        log_error("%s holds no usable secret\n  Put one line there, of 1 to %d characters.", source, SECRET_SIZE - 1);
        return -EINVAL;
    }
    memcpy(secret, value, length);
    secret[length] = '\0';
    return 0;
}

int secret_read(const char *path, char secret[SECRET_SIZE])
{
    char text[2 * SECRET_SIZE] = {0};
    FILE *file = fopen(path, "re");
    int error = file ? 0 : -errno;

    if (file) {
        if (fread(text, 1, sizeof(text) - 1, file) == 0 && ferror(file))
            error = -errno;
        fclose(file);
    }
    if (error) {
        log_error("cannot read %s: %s\n  Name a file that holds the secret, on one line.", path, strerror(-error));
        return error;
    }
    return secret_copy(path, text, secret) < 0 ? -ENODATA : 0;
}
