"""Languages that commands may use, though makegood has no package manager or test runner for them."""

from makegood.sandbox.needs import Language

OTHER_TESTS = r"(Tests?|Spec|_test|_spec)\.(java|kt|scala|cs|rb|php|swift|exs|c|cc|cpp)$"
_XCODE = "xcode-select --install"
OTHER_LANGUAGES = (
    Language(
        "cc",
        probe="cc --version",
        aliases="c|c compiler",
        system_packages=("build-essential", "gcc", "gcc", "gcc", "build-base"),
        on_macos=_XCODE,
    ),
    Language("c++", aliases="cpp|cxx", system_packages=("g++", "gcc-c++", "gcc", "gcc-c++", "g++"), on_macos=_XCODE),
    Language(
        "java",
        probe="java --version",
        aliases="jdk|jre|jvm|openjdk",
        programs=("java", "javac", "jar"),
        system_packages=("default-jdk", "java-latest-openjdk-devel", "jdk-openjdk", "java-devel", "openjdk21"),
        on_macos="openjdk",
    ),
    Language("ruby", programs=("ruby",)),
)
