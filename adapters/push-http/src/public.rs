//! Which addresses are on the public internet, by IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use arbora_kernel::net::Range;

const SPECIAL: [Range; 17] = [
    Range::v4([0, 0, 0], 8),        // this network
    Range::v4([10, 0, 0], 8),       // private
    Range::v4([100, 64, 0], 10),    // carrier-grade NAT
    Range::v4([127, 0, 0], 8),      // loopback
    Range::v4([169, 254, 0], 16),   // link-local
    Range::v4([172, 16, 0], 12),    // private
    Range::v4([192, 0, 0], 24),     // protocol assignments
    Range::v4([192, 0, 2], 24),     // documentation
    Range::v4([192, 88, 99], 24),   // 6to4 relays
    Range::v4([192, 168, 0], 16),   // private
    Range::v4([198, 18, 0], 15),    // benchmarking
    Range::v4([198, 51, 100], 24),  // documentation
    Range::v4([203, 0, 113], 24),   // documentation
    Range::v4([224, 0, 0], 3),      // multicast, reserved and broadcast
    Range::v6([0x2001, 0], 23),     // protocol assignments, Teredo among them
    Range::v6([0x2001, 0xdb8], 32), // documentation
    Range::v6([0x3fff, 0], 20),     // documentation
];
/// All else in IPv6 is loopback, local, multicast or reserved.
const GLOBAL_UNICAST: Range = Range::v6([0x2000, 0], 3);
const NAT64: Range = Range::v6([0x64, 0xff9b], 96);
/// It looks public, but leads to the host of an Azure machine.
const AZURE_PLATFORM: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);

pub fn is_public(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_ordinary = match address {
        IpAddr::V4(address) => address != AZURE_PLATFORM,
        IpAddr::V6(v6) => {
            (GLOBAL_UNICAST.contains(address) || NAT64.contains(address))
                && embedded(v6).is_none_or(|inner| is_public(inner.into()))
        }
    };
    is_ordinary && !SPECIAL.iter().any(|range| range.contains(address))
}

/// The IPv4 address that 6to4, NAT64 or ISATAP would deliver to.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x2002, high, low, ..] | [0x64, 0xff9b, .., high, low] | [.., 0 | 0x200, 0x5efe, high, low] => {
            Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_is_public() {
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.1.1 \
            198.20.0.0 223.255.255.255 2606:4700::1 2001:200::1 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1";
        let special = "0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.2 168.63.129.16 169.254.0.1 \
            172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 \
            240.0.0.1 255.255.255.255 :: ::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1 100::1 2001:db8::1 3fff::1 \
            ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::8.8.8.8 2002:a00:1::1 \
            2001:0:808:808::f5ff:fffe 2606:4700::5efe:10.0.0.1";
        for (addresses, expected) in [(public, true), (special, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
