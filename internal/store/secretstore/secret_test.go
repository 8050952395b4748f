package secretstore

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
)

const testKey = "ledger.json"

var errForbidden = apierrors.NewForbidden(corev1.Resource("secrets"), "state", errors.New("RBAC"))

func secretIn(client *fakeClient) Secret {
	return Secret{Client: client, Name: kube.ObjectName{Namespace: "irsad", Name: "state"}, Key: testKey, Setting: "state"}
}

// existingSecret returns a Secret as someone other than the code under test has written it.
func existingSecret(labels map[string]string, keys ...string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1000", Labels: labels}}
	if len(keys) > 0 {
		secret.Data = map[string][]byte{}
	}
	for _, key := range keys {
		secret.Data[key] = []byte("existing")
	}
	return secret
}

func TestConformance(t *testing.T) {
	for name, newBlob := range map[string]func() store.Blob{
		"no Secret":    func() store.Blob { return secretIn(&fakeClient{}) },
		"empty Secret": func() store.Blob { return secretIn(&fakeClient{secret: existingSecret(nil)}) },
		"IfForbidden, allowed": func() store.Blob {
			return IfForbidden{Blob: secretIn(&fakeClient{}), Otherwise: secretIn(&fakeClient{getErr: errForbidden})}
		},
		"IfForbidden, forbidden": func() store.Blob {
			return IfForbidden{Blob: secretIn(&fakeClient{getErr: errForbidden}), Otherwise: &storetest.Memory{}}
		},
	} {
		t.Run(name, func(t *testing.T) { storetest.Run(t, newBlob) })
	}
}

func TestNewSecretIsLabelledAsCreated(t *testing.T) {
	client := &fakeClient{}
	if err := store.Put(t.Context(), secretIn(client), []byte("x")); err != nil {
		t.Fatal(err)
	}
	if got := client.secret.ObjectMeta; got.Namespace != "irsad" || got.Name != "state" || got.Labels[owner.Managed] != owner.Created {
		t.Errorf("got %s/%s with the labels %v", got.Namespace, got.Name, got.Labels)
	}
}

func TestOtherKeysOfASecretAreKept(t *testing.T) {
	for name, test := range map[string]struct {
		existing    *corev1.Secret
		wantRefusal bool
	}{
		"someone else's Secret":       {existingSecret(nil, "other"), true},
		"a Secret with irsad's label": {existingSecret(map[string]string{owner.Managed: owner.Created}, "other"), false},
		"a Secret with the same key":  {existingSecret(nil, "other", testKey), false},
	} {
		client := &fakeClient{secret: test.existing}
		err := store.Put(t.Context(), secretIn(client), []byte("new"))
		wasWritten := string(client.secret.Data[testKey]) == "new"
		if (err != nil) != test.wantRefusal || wasWritten == test.wantRefusal || string(client.secret.Data["other"]) != "existing" {
			t.Errorf("%s: got %v, and the Secret holds %q", name, err, client.secret.Data)
		}
	}
}

func TestAWriteJustBeforeTheSaveIsAConflict(t *testing.T) {
	changed := existingSecret(nil, testKey)
	changed.ResourceVersion = "1001"
	for name, test := range map[string]struct{ before, after *corev1.Secret }{
		"created": {nil, changed},
		"updated": {existingSecret(nil, testKey), changed},
		"deleted": {existingSecret(nil, testKey), nil},
	} {
		client := &fakeClient{secret: test.before}
		client.beforeSave = func() { client.secret = test.after }
		secret := secretIn(client)
		seen := testkeys.Must(secret.Read(t.Context()))
		if err := secret.Swap(t.Context(), seen, []byte("x")); !errors.Is(err, store.ErrConflict) {
			t.Errorf("%s: got %v, want ErrConflict", name, err)
		}
	}
}

func TestAMissingNamespaceIsNoConflict(t *testing.T) {
	errNoNamespace := apierrors.NewNotFound(corev1.Resource("namespaces"), "irsad")
	err := secretIn(&fakeClient{saveErr: errNoNamespace}).Swap(t.Context(), store.Snapshot{}, []byte("x"))
	if !errors.Is(err, errNoNamespace) {
		t.Errorf("got %v, want %v", err, errNoNamespace)
	}
}

func TestWrittenIsTheLatestTimeInManagedFields(t *testing.T) {
	entryAt := func(elapsed time.Duration) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Time: &metav1.Time{Time: serverEpoch.Add(elapsed)}}
	}
	const now = 5 * time.Hour
	for want, entries := range map[time.Duration][]metav1.ManagedFieldsEntry{
		3 * time.Hour: {entryAt(time.Hour), entryAt(3 * time.Hour), {}, entryAt(2 * time.Hour)},
		now:           nil,
	} {
		client := &fakeClient{secret: existingSecret(nil, testKey), elapsed: now}
		client.secret.ManagedFields = entries
		got := testkeys.Must(secretIn(client).Read(t.Context()))
		if got.Written.Sub(serverEpoch) != want || got.Now.Sub(serverEpoch) != now {
			t.Errorf("got Written %s and Now %s, want %s and %s after %s", got.Written, got.Now, want, now, serverEpoch)
		}
	}
}

func TestAnOutageDoesNotCauseAFallback(t *testing.T) {
	errOutage := apierrors.NewServiceUnavailable("outage")
	blob := IfForbidden{Blob: secretIn(&fakeClient{getErr: errOutage}), Otherwise: &storetest.Memory{}}
	if _, err := blob.Read(t.Context()); !errors.Is(err, errOutage) {
		t.Errorf("got %v, want %v", err, errOutage)
	}
}
