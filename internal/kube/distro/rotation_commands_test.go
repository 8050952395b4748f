package distro

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestKeyPairCommandsChangeNothingWithoutTheNextKey(t *testing.T) {
	steps := keyPairSteps("node", ".", "echo restarted")
	for _, test := range []struct{ step, file, want string }{
		{steps.Verify, "sa.pub", "old next"}, {steps.Sign, "sa.key", "next"}, {steps.Remove, "sa.pub", "next"},
	} {
		t.Chdir(t.TempDir())
		_, commands, _ := strings.Cut(test.step, ":\n")
		check := func(wantContent, wantOutput string) {
			t.Helper()
			output, _ := exec.CommandContext(t.Context(), "sh", "-c", commands).Output()
			if content, _ := os.ReadFile(test.file); string(content) != wantContent || string(output) != wantOutput {
				t.Errorf("%s: want %q and the output %q, got %q and %q", commands, wantContent, wantOutput, content, output)
			}
		}

		if err := os.WriteFile(test.file, []byte("old "), 0o600); err != nil {
			t.Fatal(err)
		}
		check("old ", "")
		if err := errors.Join(os.Mkdir("next", 0o700), os.WriteFile("next/"+test.file, []byte("next"), 0o600)); err != nil {
			t.Fatal(err)
		}
		check(test.want, "restarted\n")
	}
}
