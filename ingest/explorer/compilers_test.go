package explorer

import (
	"testing"

	"github.com/backend-triage/triagebot/ingest"
)

const sampleCompilers = `[
{"id": "carm1210", "alias": ["old-arm"], "exe": "/opt/arm/bin/arm-unknown-linux-gnueabihf-gcc", "semver": "12.1.0 (linux)",
 "instructionSet": "arm32"},
{"id": "sve", "exe": "/opt/clang-trunk/bin/clang++", "semver": "(all architectural features, trunk)", "instructionSet": "aarch64",
 "options": "-target aarch64-linux-gnu --gcc-toolchain=/opt/gcc -isystem /opt/include -I/opt/a -march=armv8.8-a+sve2"},
{"id": "hiptrunk", "exe": "/opt/clang-trunk/bin/clang++", "compilerType": "clang-hip", "semver": "trunk",
 "options": "-x hip --offload-arch=gfx908 --cuda-device-only"},
{"id": "rocm", "exe": "/opt/clang-rocm-6.0.2/bin/clang++", "semver": "6.0.2", "options": "-x hip --cuda-device-only"},
{"id": "hexagon", "exe": "/opt/hexagon/bin/clang", "semver": "16.0.5", "instructionSet": "hexagon"},
{"id": "mirllctrunk", "exe": "/opt/clang-trunk/bin/llc", "compilerType": "llc", "semver": "(trunk)", "instructionSet": null},
{"id": "clang_p2996", "exe": "/opt/clang-p2996-trunk/bin/clang++", "semver": "(experimental P2996)", "instructionSet": "amd64"},
{"id": "mos", "exe": "/opt/mos/bin/clang", "semver": "1.0", "instructionSet": "6502"},
{"id": "edg", "exe": "/opt/edg/eccp-gcc", "semver": "6.5"},
{"id": "msvc", "exe": "/dev/null", "semver": "19.38", "instructionSet": "amd64"}]`

func TestResolvePane(t *testing.T) {
	compilers, err := ParseCompilers([]byte(sampleCompilers))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		id, command, version string
		status               ingest.PaneStatus
	}{
		{"carm1210", "arm-linux-gnueabihf-gcc -S -O2", "12.1.0", ingest.PaneResolved},
		{"old-arm", "arm-linux-gnueabihf-gcc -S -O2", "12.1.0", ingest.PaneResolved},
		{"sve", "clang++ -target aarch64-linux-gnu -march=armv8.8-a+sve2 -S -O2", "trunk", ingest.PaneResolved},
		{"hiptrunk", "clang++ -x hip --offload-arch=gfx908 --cuda-device-only -S -O2", "trunk", ingest.PaneResolved},
		{"hexagon", "clang --target=hexagon -S -O2", "16.0.5", ingest.PaneResolved},
		{"mirllctrunk", "llc -O2", "trunk", ingest.PaneResolved},
		{"rocm", "clang++ -x hip --cuda-device-only -S -O2", "", ingest.PaneFork},
		{"clang_p2996", "clang++ -S -O2", "", ingest.PaneFork},
		{"mos", "", "", ingest.PaneUnsupported},
		{"edg", "", "", ingest.PaneUnsupported},
		{"msvc", "", "", ingest.PaneUnsupported},
		{"g999", "", "", ingest.PaneUnknown},
	} {
		file := ingest.Attachment{Name: "example.cu", Command: "gcc", Pane: ingest.Pane{CompilerID: test.id, Options: "-O2"}}
		compilers.ResolvePane(&file)
		isHIP := test.id == "hiptrunk" || test.id == "rocm"
		if file.Command != test.command || file.Version != test.version || file.Pane.Status != test.status ||
			(file.Name == "example.hip") != isHIP {
			t.Errorf("got %+v, expected %+v", file, test)
		}
	}
}

func TestResolveFromSeries(t *testing.T) {
	for _, test := range []struct{ id, language, command, version string }{
		{"g494", "c++", "g++ -S", "4.9.4"},
		{"cg142assert", "c", "gcc -S", "14.2"},
		{"gsnapshot", "c++", "g++ -S", "trunk"},
		{"cclang_assertions_trunk", "c", "clang -S", "trunk"},
		{"irclang1701", "llvm", "clang -S", "17.0.1"},
		{"opt-assertions-trunk", "llvm", "opt -S", "trunk"},
		{"mirllctrunk", "llvm_mir", "llc", "trunk"},
		{"armv8-clang1810", "c++", "clang++ --target=aarch64-linux-gnu -S", "18.1.0"},
		{"rv64-gcc1320", "c++", "riscv64-linux-gnu-g++ -S", "13.2.0"},
		{"g127", "c++", "", ""},
		{"arm64g1100", "c++", "", ""},
		{"armv8-full-clang-trunk", "c++", "", ""},
		{"clang_p2996", "c++", "", ""},
		{"carm1210", "c", "", ""},
	} {
		command, version := resolveFromSeries(ingest.Pane{CompilerID: test.id}, test.language)
		if command != test.command || version != test.version {
			t.Errorf("%s: got %q %q, expected %q %q", test.id, command, version, test.command, test.version)
		}
	}
}

func TestListUnresolvedPanes(t *testing.T) {
	thread := ingest.Thread{Messages: []ingest.Message{{Attachments: []ingest.Attachment{
		{Content: "a", Command: "gcc -S", Pane: ingest.Pane{CompilerID: "g132"}},
		{Content: "a", Pane: ingest.Pane{CompilerID: "comparison", Status: ingest.PaneUnsupported}},
		{Content: "a", Command: "clang -S", Pane: ingest.Pane{CompilerID: "fork", Status: ingest.PaneFork}},
		{Content: "b", Pane: ingest.Pane{CompilerID: "msvc", Options: "/O2", Status: ingest.PaneUnsupported}},
	}}}}
	unread := ListUnresolvedPanes(thread).Messages[0].Unread
	if len(unread) != 2 || unread[0].Name != "Compiler Explorer pane: fork" || unread[1].Name != "Compiler Explorer pane: msvc /O2" {
		t.Errorf("got unread %v, expected the panes fork and msvc", unread)
	}
	if len(thread.Messages[0].Unread) != 0 {
		t.Error("the argument was modified")
	}
}

func FuzzParseCompilers(f *testing.F) {
	f.Add([]byte(sampleCompilers))
	f.Fuzz(func(t *testing.T, data []byte) {
		compilers, _ := ParseCompilers(data)
		for id := range compilers {
			file := ingest.Attachment{Pane: ingest.Pane{CompilerID: id}}
			compilers.ResolvePane(&file)
			if (file.Command == "") != (file.Pane.Status == ingest.PaneUnsupported) {
				t.Errorf("got %+v, expected a command unless the compiler is unsupported", file)
			}
		}
	})
}
