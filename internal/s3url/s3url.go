// Package s3url opens s3://bucket/prefix with the usual AWS variables and files.
package s3url

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/printable"
	"github.com/ferry/ferry/storage/object"
	"github.com/ferry/ferry/storage/object/s3"
)

const (
	scheme        = "s3://"
	defaultRegion = "us-east-1"
	// idleConnections matches the deepest transfer. The SDK keeps 10, and redials the rest for each request.
	idleConnections = 256
)

// Is says whether text is meant as an S3 URL, and not as a path.
func Is(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) >= len(scheme) && strings.EqualFold(text[:len(scheme)], scheme)
}

// A Location is a folder in a bucket.
type Location struct {
	_ struct{}

	// Blob and Objects take whole keys: neither adds Prefix.
	Blob    *blob.Bucket
	Objects *object.Bucket
	// Name is the bucket's. Prefix is empty or ends in "/".
	Name, Prefix string

	transport *http.Transport
}

// parse takes the prefix as typed, as the AWS command line does: "%", "?" and "#" are part of it.
func parse(text string) (name, prefix string, err error) {
	if !Is(text) {
		return "", "", fault.New(fault.ErrInvalid, "it does not start with %s", scheme)
	}
	name, prefix, _ = strings.Cut(strings.TrimSpace(text)[len(scheme):], "/")
	if valid, _ := regexp.MatchString(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`, name); !valid {
		return "", "", fault.New(fault.ErrInvalid, "want s3://bucket/prefix, with letters, digits, dots, dashes and underscores in the bucket's name")
	}
	if !utf8.ValidString(prefix) {
		return "", "", fault.New(fault.ErrInvalid, "the prefix is not UTF-8")
	}
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	return name, prefix, nil
}

// Open finds the settings and credentials for a URL. It sends nothing to the bucket.
func Open(ctx context.Context, text string) (*Location, error) { return OpenWith(ctx, text, Options{}) }

// Options overrule the AWS variables and files, where they are set.
type Options struct {
	Endpoint, Region                   string
	AccessKey, SecretKey, SessionToken string
	// CABundle is the path of a file.
	CABundle string
	// VirtualHosts puts the bucket in front of an Endpoint's host, and not into the path.
	VirtualHosts          bool
	OnlyRequiredChecksums bool
}

func (o Options) apply(to *config.LoadOptions) error {
	to.Region = o.Region
	if o.AccessKey != "" {
		to.Credentials = credentials.NewStaticCredentialsProvider(o.AccessKey, o.SecretKey, o.SessionToken)
	}
	if o.OnlyRequiredChecksums {
		to.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}
	if o.CABundle == "" {
		return nil
	}
	bundle, err := os.ReadFile(o.CABundle)
	to.CustomCABundle = bytes.NewReader(bundle)
	return err
}

// OpenWith is Open with options.
func OpenWith(ctx context.Context, text string, opts Options) (*Location, error) {
	l := &Location{}
	if err := l.open(ctx, text, opts); err != nil {
		return nil, fmt.Errorf("open %q: %w", text, err)
	}
	return l, nil
}

func (l *Location) open(ctx context.Context, text string, opts Options) (err error) {
	if l.Name, l.Prefix, err = parse(text); err != nil {
		return err
	}
	client, err := l.newClient(ctx, opts)
	if err != nil {
		return err
	}
	if l.Blob, err = s3blob.OpenBucket(ctx, client, l.Name, &s3blob.Options{
		RequestChecksumCalculation: client.Options().RequestChecksumCalculation,
	}); err != nil {
		return err
	}
	l.Objects, err = object.New(l.Blob, s3.Provider())
	return err
}

func (l *Location) newClient(ctx context.Context, opts Options) (*awss3.Client, error) {
	cfg, err := config.LoadDefaultConfig(ctx, opts.apply, config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "the AWS settings: %s", printable.Line(err.Error()))
	}
	cfg.Region = cmp.Or(cfg.Region, defaultRegion)
	// The SDK's own client hides its connections, which Close must reach. This copy has AWS_CA_BUNDLE applied.
	l.transport = cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport()
	l.transport.MaxIdleConns, l.transport.MaxIdleConnsPerHost = idleConnections, idleConnections
	client := awss3.NewFromConfig(cfg, func(o *awss3.Options) {
		if opts.Endpoint != "" {
			o.BaseEndpoint = &opts.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil && !opts.VirtualHosts
		o.HTTPClient = &http.Client{
			Transport:     l.transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	})
	if err := checkEndpoint(client.Options().BaseEndpoint); err != nil {
		return nil, err
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), fault.New(fault.ErrPermission,
			"no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%s)", printable.Line(err.Error())))
	}
	return client, nil
}

func checkEndpoint(endpoint *string) error {
	if endpoint == nil {
		return nil
	}
	if u, err := url.Parse(*endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fault.New(fault.ErrInvalid, "the endpoint %q (AWS_ENDPOINT_URL) is not like http://host:port or https://host", aws.ToString(endpoint))
	}
	return nil
}

// Close waits for aborts under way, as [object.Bucket.Close] does, and drops the connections.
func (l *Location) Close() error {
	defer l.transport.CloseIdleConnections()
	return errors.Join(l.Objects.Close(), l.Blob.Close())
}
