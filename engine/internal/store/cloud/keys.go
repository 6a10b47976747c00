//go:build !nocloud

package cloud

import (
	"maps"
	"slices"
	"strings"

	"lance_go/engine/internal/errs"
)

// keys are the storage options that pylance, its libraries or we know, without a cloud's prefix.
type keys struct {
	honoured string
	// hints tune another client, and change neither what is stored, nor where, nor by whom.
	hints   string
	refused string
}

var commonKeys = keys{
	honoured: `allow_http use_http allow_invalid_certificates ca_bundle connect_timeout timeout request_timeout
		http1_only http2_only pool_idle_timeout pool_max_idle_per_host proxy_url proxy_ca_certificate proxy_excludes
		user_agent client_max_retries client_retry_timeout download_retry_count skip_signature disable_bulk_delete
		expires_at_millis refresh_offset_millis hedge_reads merge_gap_bytes cache_dir cache_size_bytes`,
	hints: `block_size read_timeout randomize_addresses http2_keep_alive_interval http2_keep_alive_timeout
		http2_keep_alive_while_idle http2_max_frame_size use_opendal local_fsync disable_tagging bucket bucket_name container_name`,
	refused: `default_content_type disable_system_certificates no_system_certificates`,
}

var s3Keys = keys{
	honoured: `access_key_id secret_access_key session_token token profile region default_region endpoint endpoint_url
		endpoint_url_s3 endpoint_url_sts virtual_hosted_style_request s3_express request_payer unsigned_payload
		checksum_algorithm conditional_put metadata_endpoint provider_scheme role_arn role_session_name external_id
		web_identity_token_file container_credentials_relative_uri container_credentials_full_uri
		container_authorization_token container_authorization_token_file
		server_side_encryption sse_kms_key_id sse_bucket_key_enabled sse_customer_key_base64`,
	hints: `imdsv1_fallback`,
	refused: `copy_if_not_exists assume_role_duration_seconds assume_role_session_tags default_storage_class
		disable_config_load disable_ec2_metadata enable_virtual_host_style enable_request_payer
		server_side_encryption_aws_kms_key_id server_side_encryption_customer_algorithm
		server_side_encryption_customer_key server_side_encryption_customer_key_md5`,
}

var googleKeys = keys{
	honoured: `service_account service_account_path service_account_key application_credentials storage_token
		bearer_token base_url endpoint`,
	refused: `credential credential_path predefined_acl default_storage_class`,
}

var azureKeys = keys{
	honoured: `account_name account account_key access_key master_key key sas_key sas_token bearer_token token
		connection_string endpoint use_emulator object_store_use_emulator use_fabric_endpoint tenant_id authority_id
		authority_host client_id client_secret federated_token_file object_id msi_resource_id use_azure_cli
		credential_type encryption_key`,
	refused: `msi_endpoint identity_endpoint fabric_token_service_url fabric_workload_host fabric_session_token
		fabric_cluster_identifier encryption_key_sha256 encryption_algorithm`,
}

var ossKeys = keys{
	honoured: `endpoint region access_key_id secret_access_key access_key_secret security_token`,
	refused: `role_arn role_session_name oidc_provider_arn oidc_token_file sts_endpoint server_side_encryption
		server_side_encryption_key_id`,
}

var cosKeys = keys{honoured: `endpoint region secret_id secret_key security_token`, hints: `enable_versioning`}

var hubKeys = keys{honoured: `endpoint token revision enable_resolve_cache`, hints: `download_mode`}

// spellings lists the keys of a driver, with and without its prefixes.
func (d driver) spellings(lists ...string) (all []string) {
	for name := range strings.FieldsSeq(strings.Join(lists, " ")) {
		all = append(all, name)
		for _, prefix := range d.prefixes {
			all = append(all, prefix+name)
		}
	}
	return all
}

func (d driver) known() []string {
	return d.spellings(commonKeys.honoured, commonKeys.hints, commonKeys.refused,
		d.keys.honoured, d.keys.hints, d.keys.refused)
}

// checkKeys refuses the options that we lack, and near misspellings. Any other key is taken to be for another
// cloud or library, since callers share one dictionary between them.
func (d driver) checkKeys(given map[string]string) error {
	known, refused := d.known(), d.spellings(commonKeys.refused, d.keys.refused)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] != "" && slices.Contains(refused, key) {
			return errs.Unsupported.Errorf("the storage option %s is not supported", key)
		}
		if slices.Contains(known, key) || strings.HasPrefix(key, headerPrefix) {
			continue
		}
		meant := slices.IndexFunc(known, func(name string) bool { return resembles(key, name) })
		if meant >= 0 && !knownToAnyDriver(key) {
			return errs.Invalid.Errorf("there is no storage option %q: did you mean %s?", key, known[meant])
		}
	}
	return nil
}

func knownToAnyDriver(key string) bool {
	for _, d := range drivers {
		if slices.Contains(d.known(), key) {
			return true
		}
	}
	return false
}

var separators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

// resembles allows other separators, and a slip for each six letters of the name, up to two.
func resembles(key, name string) bool {
	return within(separators.Replace(key), separators.Replace(name), min(len(name)/6, 2))
}

// within reports whether so many letters added, dropped, changed or swapped turn a into b.
func within(a, b string, slips int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || slips == 0 {
		return len(a)+len(b) <= slips
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return within(a[1:], b, slips-1) || within(a, b[1:], slips-1) || within(a[1:], b[1:], slips-1) ||
		swapped && within(a[2:], b[2:], slips-1)
}
