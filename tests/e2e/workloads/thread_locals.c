/* Preloaded, this moves libruby's thread-local variables to another offset from the thread pointer. */
__attribute__((tls_model("initial-exec"))) __thread char preloaded_thread_locals[200] = {1};
