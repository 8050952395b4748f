package secretstore

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

// serverEpoch is far from this machine's time, so that a test fails if the two clocks are mixed up.
var serverEpoch = time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)

// A fakeClient holds one Secret, and checks its resourceVersion and its size as the API server does.
type fakeClient struct {
	// getErr and saveErr, if set, are returned by every Get and every Save.
	getErr, saveErr error
	// beforeSave, if set, plays another writer that acts between a Get and a Save.
	beforeSave func()

	mu      sync.Mutex
	secret  *corev1.Secret
	version int
	elapsed time.Duration
}

func (f *fakeClient) Get(_ context.Context, _ string, _ kube.ObjectName, into client.Object) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.getErr != nil || f.secret == nil {
		return false, f.getErr
	}
	f.secret.DeepCopyInto(into.(*corev1.Secret))
	return true, nil
}

func (f *fakeClient) Save(_ context.Context, resource string, object client.Object) error {
	if f.beforeSave != nil {
		f.beforeSave()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	secret := object.(*corev1.Secret).DeepCopy()
	size := 0
	for _, value := range secret.Data {
		size += len(value)
	}
	isCreate := secret.ResourceVersion == ""
	switch {
	case f.saveErr != nil:
		return f.saveErr
	case isCreate && f.secret != nil:
		return apierrors.NewAlreadyExists(corev1.Resource(resource), secret.Name)
	case !isCreate && f.secret == nil:
		return apierrors.NewNotFound(corev1.Resource(resource), secret.Name)
	case !isCreate && secret.ResourceVersion != f.secret.ResourceVersion:
		return apierrors.NewConflict(corev1.Resource(resource), secret.Name, errors.New("the object has been modified"))
	case size > corev1.MaxSecretSize:
		return apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Secret").GroupKind(), secret.Name, nil)
	}
	f.version++
	secret.ResourceVersion = strconv.Itoa(f.version)
	secret.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "irsad", Time: &metav1.Time{Time: serverEpoch.Add(f.elapsed)}}}
	f.secret = secret
	return nil
}

func (f *fakeClient) ServerTime() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return serverEpoch.Add(f.elapsed)
}
