package inject

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"pgregory.net/rapid"

	"github.com/irsad/irsad/internal/testkeys"
)

// An object is untyped JSON, because these pods have fields that no version of Kubernetes defines yet.
type object = map[string]any

// drawUnknownFields adds fields that irsad does not know, some of which look like those that it does.
func drawUnknownFields(t *rapid.T, into object) object {
	values := []any{1, nil, "a/b~c", json.Number("9007199254740993"), []any{}, object{"env": []any{object{"name": "AWS_ROLE_ARN"}}}}
	names := rapid.SampledFrom([]string{"futureField", "restartPolicy", "x/y~z", "Env", "VOLUMES"})
	for _, name := range rapid.SliceOfN(names, 0, 2).Draw(t, "unknown") {
		into[name] = rapid.SampledFrom(values).Draw(t, name)
	}
	return into
}

// drawList leaves the field out, or makes it null, empty or full.
func drawList(t *rapid.T, into object, field string, names []string, item func(name string) object) {
	switch rapid.IntRange(0, 4).Draw(t, field) {
	case 0:
	case 1:
		into[field] = nil
	default:
		list := []any{}
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, len(names), rapid.ID).Draw(t, field) {
			list = append(list, drawUnknownFields(t, item(name)))
		}
		into[field] = list
	}
}

func drawPod(t *rapid.T) []byte {
	container := func(name string) object {
		c := object{"name": name}
		envNames := []string{"A", envRoleARN, envTokenFile, envRegion, envDefaultRegion, envRegionalSTS, envSessionName}
		drawList(t, c, "env", envNames, func(name string) object {
			return object{"name": name, "value": rapid.SampledFrom([]string{"", "x", "/aws/token"}).Draw(t, "value")}
		})
		drawList(t, c, "volumeMounts", []string{"data", TokenVolume, "aws"}, func(name string) object {
			return object{"name": name, "mountPath": "/" + name}
		})
		return c
	}
	spec := drawUnknownFields(t, object{"os": object{"name": rapid.SampledFrom([]string{"linux", "windows"}).Draw(t, "os")}})
	drawList(t, spec, "initContainers", []string{"a", "b"}, container)
	drawList(t, spec, "containers", []string{"c", "d", "e"}, container)
	drawList(t, spec, "volumes", []string{"data", TokenVolume}, func(name string) object { return object{"name": name} })
	annotations := rapid.MapOf(
		rapid.SampledFrom([]string{"p/skip-containers", "p/include-containers", "p/token-expiration", "p/region", "p/session-name-from-pod"}),
		rapid.OneOf(rapid.SampledFrom([]string{"a, c", "d", "700", "true", "us-east-1"}), rapid.String())).Draw(t, "annotations")
	metadata := object{"name": rapid.SampledFrom([]string{"", "a", strings.Repeat("n", 253)}).Draw(t, "name"), "annotations": annotations}
	return testkeys.Must(json.Marshal(drawUnknownFields(t, object{"metadata": metadata, "spec": spec})))
}

func parseAny(document []byte) (value any) {
	decoder := json.NewDecoder(strings.NewReader(string(document)))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return value
}

// onlyAdds reports whether after equals before, except for new items in the lists env, volumeMounts and volumes.
// field is the name under which the two values are found.
func onlyAdds(after, before any, field string) bool {
	grows := field == "env" || field == "volumeMounts" || field == "volumes"
	switch before := before.(type) {
	case object:
		after, ok := after.(object)
		for name := range before {
			if _, has := after[name]; !has {
				return false
			}
		}
		for name, value := range after {
			ok = ok && onlyAdds(value, before[name], name)
		}
		return ok
	case []any:
		after, _ := after.([]any)
		if field == "volumes" && len(after) >= len(before) {
			after = after[len(after)-len(before):]
		} else if grows && len(after) >= len(before) {
			after = after[:len(before)]
		}
		return slices.EqualFunc(after, before, func(a, b any) bool {
			if grows {
				return reflect.DeepEqual(a, b)
			}
			return onlyAdds(a, b, "")
		})
	}
	return before == nil && grows || reflect.DeepEqual(after, before)
}

func TestPatchOnlyAddsAndOnlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := drawPod(t)
		role := roleWith(Annotations{
			"p/role-arn": `"}]` + rapid.String().Draw(t, "role"),
			"p/audience": rapid.String().Draw(t, "audience"),
		})
		mutation := testSettings.PatchPod(parsePod(before), role)
		after := apply(before, mutation)

		if !onlyAdds(parseAny(after), parseAny(before), "") {
			t.Fatalf("%s\nbecame\n%s", before, after)
		}
		operations, _ := jsonpatch.DecodePatch(mutation.Patch) // A nil patch has no operations.
		if slices.ContainsFunc(operations, func(o jsonpatch.Operation) bool { return o.Kind() != "add" }) {
			t.Fatalf("the patch is %s", mutation.Patch)
		}
		patched := parsePod(after)
		again := testSettings.PatchPod(patched, role).Patch
		if again != nil || testSettings.ContainersWithoutRole(patched) != nil || !patched.hasTokenVolume() {
			t.Fatalf("%s\nstill needs\n%s", after, again)
		}
		for _, c := range slices.Concat(patched.Spec.InitContainers, patched.Spec.Containers) {
			if hasDuplicates(c.Env.aws, func(v envVar) string { return v.Name }) {
				t.Fatalf("container %s has a variable twice: %v", c.Name, c.Env.aws)
			}
			if hasDuplicates(c.Mounts, func(m volumeMount) string { return m.Path }) {
				t.Fatalf("container %s has two mounts at one path: %v", c.Name, c.Mounts)
			}
		}
	})
}

func hasDuplicates[T any](items []T, key func(T) string) bool {
	keys := map[string]bool{}
	for _, item := range items {
		keys[key(item)] = true
	}
	return len(keys) < len(items)
}

func TestThePropertyCanFail(t *testing.T) {
	const pod = `{"spec":{"containers":[{"name":"a",%s"env":[%s]}]}}`
	before := parseAny(fmt.Appendf(nil, pod, `"futureField":1,`, `{"name":"A"}`))
	for _, c := range []struct {
		field, env string
		want       bool
	}{
		{`"futureField":1,`, `{"name":"A"},{"name":"B"}`, true},
		{``, `{"name":"A"}`, false},
		{`"futureField":2,`, `{"name":"A"}`, false},
		{`"futureField":1,"image":"i",`, `{"name":"A"}`, false},
		{`"futureField":1,`, `{"name":"B"},{"name":"A"}`, false},
	} {
		if onlyAdds(parseAny(fmt.Appendf(nil, pod, c.field, c.env)), before, "") != c.want {
			t.Errorf("%+v", c)
		}
	}
}
