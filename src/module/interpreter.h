/* Lets the module see Ctrl-C in a stock interpreter, while the interpreter's own handler still decides what
 * it means. A file in platform/ implements this. A process has one listener, and these functions must be
 * called on the listener's thread. */
#ifndef CORORT_MODULE_INTERPRETER_H
#define CORORT_MODULE_INTERPRETER_H

/* Makes Ctrl-C call `listener` on this thread, as a signal handler. The listener must call `pass_on`, which
 * runs the interpreter's handler. Does nothing if Ctrl-C has no handler. An interpreter installs its handler
 * again for each chunk, so this must be called repeatedly. */
void interpreter_listen(void (*listener)(void (*pass_on)(void)));

/* Restores the interpreter's handler, unless another handler has been installed since. */
void interpreter_stop_listening(void);

#endif
