/* The native method of KnownPoints.java. */
#include <jni.h>

static volatile int calls;

__attribute__((noinline)) void library_calls_back(JNIEnv* java, jclass holder) {
  (*java)->CallStaticVoidMethod(java, holder, (*java)->GetStaticMethodID(java, holder, "atCallback", "()V"));
  ++calls;
}

JNIEXPORT void JNICALL Java_KnownPoints_callsBack(JNIEnv* java, jclass holder) {
  library_calls_back(java, holder);
  ++calls;
}
