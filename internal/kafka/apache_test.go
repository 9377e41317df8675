package kafka

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"hash"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/etastream/etastream/internal/testkit/brokertest"
)

// apacheListeners starts Apache Kafka with a listener for each kind of security.
func apacheListeners(t *testing.T, id identity) listeners {
	l := listeners{tls: brokertest.FreeAddr(t), mutual: brokertest.FreeAddr(t), sasl: brokertest.FreeAddr(t)}
	key, err := x509.MarshalPKCS8PrivateKey(id.certs[0].PrivateKey)
	check(t, err)
	inline := func(kind string, der []byte) string {
		return strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", `\n`)
	}
	cert := inline("CERTIFICATE", id.certs[0].Certificate[0])
	const security = "org.apache.kafka.common.security."
	l.plain = brokertest.Apache(t, func(client, controller string) []string {
		public := fmt.Sprintf("CLIENT://%s,TLS://%s,MUTUAL://%s,LOGIN://%s", client, l.tls, l.mutual, l.sasl)
		return []string{
			"listeners=" + public + ",CONTROLLER://" + controller,
			"advertised.listeners=" + public,
			"listener.security.protocol.map=CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,LOGIN:SASL_PLAINTEXT",
			"ssl.keystore.type=PEM", "ssl.keystore.key=" + inline("PRIVATE KEY", key), "ssl.keystore.certificate.chain=" + cert,
			"ssl.truststore.type=PEM", "ssl.truststore.certificates=" + cert,
			"listener.name.mutual.ssl.client.auth=required",
			"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			fmt.Sprintf("listener.name.login.plain.sasl.jaas.config=%splain.PlainLoginModule required user_admin=%q user_guest=%[2]q;", security, password),
			"listener.name.login.scram-sha-256.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
			"listener.name.login.scram-sha-512.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users=User:admin;User:ANONYMOUS;User:CN=test",
		}
	}).Addr
	f := connect(t, Config{Brokers: []string{l.plain}})
	addSCRAM(f, 1, sha256.New)
	addSCRAM(f, 2, sha512.New)
	eventually(t, "the SCRAM logins work", func() bool {
		c, err := Connect(f.ctx, Config{Brokers: []string{l.sasl}, SASL: as("scram-sha-512", "admin", password)})
		if err == nil {
			c.Close()
		}
		return err == nil
	})
	return l
}

func addSCRAM(f *fixture, mechanism int8, h func() hash.Hash) {
	const iterations = 4096
	salt := []byte("sixteen byte salt")
	salted, err := pbkdf2.Key(h, password, salt, iterations, h().Size())
	check(f.t, err)
	req := kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: "admin", Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted,
	}}}
	res, err := req.RequestWith(f.ctx, f.peer())
	check(f.t, err)
	check(f.t, brokerError(res.Results[0].ErrorCode, nil))
}

// allowTopics gives guest rights on the topics whose names start with prefix.
func allowTopics(admin *fixture, prefix string, operations ...kmsg.ACLOperation) {
	var req kmsg.CreateACLsRequest
	for _, operation := range operations {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: prefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
			Principal: "User:guest", Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	res, err := req.RequestWith(admin.ctx, admin.peer(kgo.SASL(plain.Auth{User: "admin", Pass: password}.AsMechanism())))
	check(admin.t, err)
	check(admin.t, brokerError(res.Results[0].ErrorCode, nil))
}
