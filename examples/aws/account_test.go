package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"github.com/aws/smithy-go"
	aws "k8s.io/cloud-provider-aws/pkg/providers/v1"
	"k8s.io/cloud-provider-aws/pkg/providers/v1/config"
	"k8s.io/cloud-provider-aws/pkg/providers/v1/iface"
)

// account is a fake AWS account, and the provider's [aws.Services]. It is the path of a folder, so that the test and each
// run of the host see the same resources.
type account string

// resources is all that an account holds. Each map is keyed by what AWS's calls name its values by.
type resources struct {
	Instances map[string]*ec2types.Instance
	Groups    map[string]*ec2types.SecurityGroup
	Routes    map[string]ec2types.Route
	Balancers map[string]*elbtypes.LoadBalancerDescription
	Calls     []string
}

// edit runs change on the resources under a lock, and stores them. It returns the error of change too.
func (a account) edit(change func(*resources) error) error {
	folder, err := os.Open(string(a))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	r, err := a.load()
	if err != nil {
		return err
	}
	refusal := change(r)
	if err := a.store(r); err != nil {
		return err
	}
	return refusal
}

func (a account) file() string { return filepath.Join(string(a), "resources.json") }

func (a account) load() (*resources, error) {
	content, err := os.ReadFile(a.file())
	if err != nil {
		return nil, err
	}
	var r resources
	err = json.Unmarshal(content, &r)
	return &r, err
}

// store replaces the file in one step, so that a reader needs no lock.
func (a account) store(r *resources) error {
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	draft := a.file() + ".new"
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, a.file())
}

// call records one call of an AWS API, and serves it.
func (a account) call(name string, serve func(*resources) error) error {
	return a.edit(func(r *resources) error {
		r.Calls = append(r.Calls, name)
		return serve(r)
	})
}

// answer records a call whose result does not depend on the resources.
func answer[T any](a account, name string, result T) (T, error) {
	return result, a.call(name, func(*resources) error { return nil })
}

// refuse returns an error as AWS's SDK would, since the provider tells errors apart by their codes.
func refuse(code, subject string) error {
	return &smithy.GenericAPIError{Code: code, Message: subject}
}

func (a account) Compute(context.Context, string, *stscreds.AssumeRoleProvider) (iface.EC2, error) {
	return fakeEC2{account: a}, nil
}

func (a account) LoadBalancing(context.Context, string, *stscreds.AssumeRoleProvider) (aws.ELB, error) {
	return fakeELB{account: a}, nil
}

// LoadBalancingV2 gives no client, because only network load balancers need one.
func (account) LoadBalancingV2(context.Context, string, *stscreds.AssumeRoleProvider) (aws.ELBV2, error) {
	return nil, nil
}

// KeyManagement gives no client, because no loop leads to a call of it.
func (account) KeyManagement(context.Context, string, *stscreds.AssumeRoleProvider) (aws.KMS, error) {
	return nil, nil
}

// Metadata gives no client, because the configuration says all that the provider would ask the metadata service.
func (account) Metadata(context.Context) (config.EC2Metadata, error) { return nil, nil }
