/* How the core's threads take the GIL.
 *
 * Making a thread's state takes a lock of the interpreter's, without the GIL. Python 3.11 waits for
 * that lock in a forked child before it renews it, so no fork may come while a state is being made.
 */
#include "binding.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static pthread_mutex_t entrance = PTHREAD_MUTEX_INITIALIZER;
static atomic_size_t entering;

PyGILState_STATE enter_python(void) {
    if (PyGILState_GetThisThreadState()) {
        return PyGILState_Ensure();
    }
    pthread_mutex_lock(&entrance);
    atomic_fetch_add(&entering, 1);
    pthread_mutex_unlock(&entrance);
    const PyGILState_STATE state = PyGILState_Ensure();
    atomic_fetch_sub(&entering, 1);
    return state;
}

static PyObject *shut_entrance(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyThreadState *const thread = PyEval_SaveThread();
    pthread_mutex_lock(&entrance);
    while (atomic_load(&entering) > 0) {
        sched_yield();
    }
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *open_entrance(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    pthread_mutex_unlock(&entrance);
    Py_RETURN_NONE;
}

PyMethodDef gil_functions[] = {
    {"shut_entrance", shut_entrance, METH_NOARGS, NULL},
    {"open_entrance", open_entrance, METH_NOARGS, NULL},
    {0},
};
