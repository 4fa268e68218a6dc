import os
import pickle
import signal
import socket
import subprocess
import sys
import time

import numpy as np


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


def eventually(probe, patience=15):
    deadline = time.monotonic() + patience
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.002)
    return found


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [s.getsockname()[1] for s in sockets]
    for s in sockets:
        s.close()
    return ports


def run_python(code, python=sys.executable, **options):
    done = subprocess.run([python, "-c", code], capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done


class Far:
    """Another interpreter, which runs what it is sent."""

    def __init__(self):
        near, far = socket.socketpair()
        self.process = subprocess.Popen([sys.executable, __file__, str(far.fileno())], pass_fds=[far.fileno()])
        self.link = near.makefile("rwb")
        near.close()
        far.close()

    def _ask(self, *request):
        pickle.dump(request, self.link)
        self.link.flush()
        failed, answer = pickle.load(self.link)
        assert not failed, answer
        return answer

    def run(self, code, **names):
        self._ask(exec, code, names)

    def __call__(self, expression, **names):
        return self._ask(eval, expression, names)

    def stop(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.link.close()


if __name__ == "__main__":
    link, scope = socket.socket(fileno=int(sys.argv[1])).makefile("rwb"), {"np": np, "noise": noise, "eventually": eventually}
    while link.peek(1):
        how, code, names = pickle.load(link)
        scope.update(names)
        try:
            pickle.dump((False, how(code, scope)), link)
        except Exception as error:
            pickle.dump((True, repr(error)), link)
        link.flush()
