"""Running Intel's assembler and disassembler."""

import subprocess

from irval.backend_gen.isa import Target

PLATFORMS = {Target.HSW: "7p5", Target.BDW: "8", Target.SKL: "9"}


class Iga:
    def __init__(self, program, directory, target):
        self.command = [program, "-Wnone", f"-p={PLATFORMS[target]}"]
        self.source, self.result = directory / "in", directory / "out"

    def run(self, mode, data):
        self.source.write_bytes(data)
        done = subprocess.run([*self.command, mode, self.source, "-o", self.result], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return self.result.read_bytes()

    def assemble(self, text):
        return self.run("-a", text.encode())

    def disassemble(self, code):
        return self.run("-d", code).decode()
