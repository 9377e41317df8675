// Writes envelopes.jsonl with Kafka Connect's own converter:
//
//	java -cp "$(scripts/kafka --classpath)" Envelopes.java > envelopes.jsonl
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

public class Envelopes {
    static void print(Struct value, boolean schemas, String decimals) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", schemas, "decimal.format", decimals), false);
        System.out.println(new String(converter.fromConnectData("t", value.schema(), value)));
    }

    public static void main(String[] args) {
        Schema variable = SchemaBuilder.struct().name("io.debezium.data.VariableScaleDecimal")
            .field("scale", Schema.INT32_SCHEMA).field("value", Schema.BYTES_SCHEMA).build();
        Schema shop = SchemaBuilder.struct().field("opened", Date.SCHEMA).build();
        Schema row = SchemaBuilder.struct().optional()
            .field("price", Decimal.schema(2))
            .field("rate", variable)
            .field("paid", Timestamp.SCHEMA)
            .field("made", SchemaBuilder.int64().name("io.debezium.time.MicroTimestamp").build())
            .field("at", Time.SCHEMA)
            .field("note", Schema.OPTIONAL_STRING_SCHEMA)
            .field("tags", SchemaBuilder.array(Schema.STRING_SCHEMA).build())
            .field("fees", SchemaBuilder.map(Schema.STRING_SCHEMA, Decimal.schema(1)).build())
            .field("shop", shop).build();
        Schema change = SchemaBuilder.struct().field("before", row).field("after", row).field("op", Schema.STRING_SCHEMA).build();
        Struct value = new Struct(row)
            .put("price", new BigDecimal("-12.34"))
            .put("rate", new Struct(variable).put("scale", 3).put("value", new byte[] {4, -46}))
            .put("paid", new java.util.Date(1704450600250L))
            .put("made", 1704450600000001L)
            .put("at", new java.util.Date(3723000L))
            .put("tags", List.of("a", "b"))
            .put("fees", Map.of("card", new BigDecimal("0.5")))
            .put("shop", new Struct(shop).put("opened", new java.util.Date(19727L * 86400000L)));
        print(value, true, "base64");
        print(value, true, "numeric");
        print(new Struct(change).put("after", value).put("op", "c"), true, "base64");
        print(new Struct(change).put("before", value).put("op", "d"), true, "base64");
        print(new Struct(change).put("before", value).put("after", value).put("op", "u"), false, "numeric");
    }
}
